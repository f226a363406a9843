//! `hako import`, `hako docs` and the commands on the library.
