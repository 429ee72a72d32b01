//! `include_dir!` cannot tell cargo that a file was added to an embedded folder.

fn main() {
    println!("cargo::rerun-if-changed=client-configs");
    println!("cargo::rerun-if-changed=registry-fixtures/starter");
}
