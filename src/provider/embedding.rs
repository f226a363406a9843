//! The embedding role.
