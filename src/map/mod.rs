//! The code map: a project's definitions.
