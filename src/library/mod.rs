//! The library of docs and known errors.
