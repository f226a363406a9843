fn main() -> std::process::ExitCode {
    hako::main()
}
