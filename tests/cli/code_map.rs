//! `hako scan` and `:find-code`.
