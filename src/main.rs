use std::process::ExitCode;

fn main() -> ExitCode {
    spm::run(spm::Env::of_this_process())
}
