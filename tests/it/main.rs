//! Tests of the binary: each runs it in a private home, with a cleared environment.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod config;
mod connect;
mod layers;
mod support;
