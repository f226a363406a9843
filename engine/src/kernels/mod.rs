//! The arithmetic of a forward pass, each piece written once over [`Isa`](crate::simd::Isa).
//!
//! Activations are rows of [`Lanes`](crate::simd::Lanes), one row for each token. Every result is
//! summed in an order fixed by the model's shape, so it is the same for any batch and thread count.

pub mod attention;
pub mod cache;
pub mod matmul;
pub mod ops;
mod panel;
mod stream;
#[cfg(test)]
mod tests;
