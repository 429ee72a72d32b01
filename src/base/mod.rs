//! General utilities that know nothing of skills, clients or specs.

pub mod as_written;
pub mod cancel;
pub mod clock;
pub mod db;
pub mod diff;
pub mod digest;
pub mod durable;
pub mod edit;
pub mod env;
pub mod error;
pub mod format;
pub mod glob;
pub mod http;
pub mod json;
pub mod lock;
pub mod memory;
pub mod name;
pub mod parallel;
pub mod path;
pub mod portable;
pub mod process;
pub mod progress;
pub mod range;
pub mod rename;
pub mod settings;
pub mod stamp;
pub mod text;
pub mod user_file;
pub mod walk;
pub mod workspace;
pub mod workspace_git;

/// The settings of every property test: the same cases on each run, and few enough to be quick.
#[cfg(test)]
pub fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
