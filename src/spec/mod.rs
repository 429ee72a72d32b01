//! Specs: what the Markdown requires.

pub mod model;
pub mod read;
