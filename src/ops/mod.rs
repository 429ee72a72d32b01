//! One file per use case. Each takes a [`Context`] and a request, and returns a report.

pub mod config;
pub mod connect;
mod context;

pub use context::Context;
