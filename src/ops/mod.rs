//! One file per use case. Each takes a [`Context`] and a request, and returns a report.

mod context;

pub use context::Context;
