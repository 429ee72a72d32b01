//! The `spm` binary, which hands its arguments and environment to the library.

use std::process::ExitCode;

fn main() -> ExitCode {
    spm::run(spm::Env::of_this_process())
}
