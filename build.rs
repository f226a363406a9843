fn main() {
    // mimalloc calls `__popcountdi2`, which a standard library built from source lacks.
    if std::env::var("CARGO_CFG_TARGET_ENV").as_deref() == Ok("musl") {
        println!("cargo::rustc-link-arg=-lgcc");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
