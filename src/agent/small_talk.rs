//! Requests that ask for no work.

use crate::words::{is_among, mentions_any, words};

const GREETINGS: &str =
    "hi hello hey hiya howdy yo thanks thank thx cheers bye goodbye morning afternoon evening";
/// None of these is small talk by itself: "ok" and "good" may be the user's consent.
const FILLERS: &str = "there hako you a lot so very much many again good great nice cool ok okay and how are";
const PHRASES: [&str; 4] = ["how are you", "who are you", "what s up", "how s it going"];

pub fn is_small_talk(request: &str) -> bool {
    let said: Vec<_> = words(request).map(str::to_lowercase).take(20).collect();
    let is_idle = |word: &String| is_among(GREETINGS, word) || is_among(FILLERS, word);
    PHRASES.contains(&&*said.join(" "))
        || (said.len() < 20 && said.iter().all(is_idle) && mentions_any(request, GREETINGS))
}
