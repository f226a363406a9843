//! C's grammar knows nothing of the macros that libraries put in their declarations, and one of them
//! can derail it for many lines. They are hidden from it, with every byte left in its place.

use std::sync::LazyLock;

use regex::{Captures, Regex};

static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    let (plain, capitals) = (r"[a-zA-Z_]\w*", r"_*[A-Z][a-zA-Z_\d]*[A-Z\d]");
    let patterns = [
        // `__BEGIN_DECLS`, on a line of its own.
        format!(r"^{capitals}\n\n"),
        // `CALLBACK(name)(int)`
        format!(r"\b{capitals}(\(\w+\)\()"),
        // `EXPORT(int) name(`, or `static int INLINE name(`.
        format!(r"^((?:{plain} +)*{capitals}(?:\([\w *]+\))?(?: +{plain})*)([ *\n]+\w+ ?\()"),
    ];
    patterns.map(|pattern| Regex::new(&format!("(?m-u){pattern}")).expect("a valid pattern"))
});

pub fn hidden(text: &str) -> String {
    let [marker, wrapper, return_type] = &*PATTERNS;
    let text = marker.replace_all(text, |found: &Captures| format!("{:>1$}", "\n\n", found[0].len()));
    let text = wrapper.replace_all(&text, |found: &Captures| format!("{:>1$}", &found[1], found[0].len()));
    let as_one_word = |found: &Captures| match found[1].starts_with("typedef ") {
        true => found[0].to_owned(),
        false => "_".repeat(found[1].len()) + &found[2],
    };
    return_type.replace_all(&text, as_one_word).into()
}
