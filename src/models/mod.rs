//! The models on this machine and on offer: finding, fetching and loading them.

mod cache;
pub mod catalogue;
mod download;
mod hub;
mod pull;
mod rank;
mod self_test;
mod store;

pub use hub::Refused;
pub use pull::{Unusable, pull};
pub use store::Store;
