//! `hako browse`, `hako hn` and `hako npm`.
