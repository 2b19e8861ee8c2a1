//! The console's files are embedded, and `include_dir` does not tell Cargo so.

fn main() {
    println!("cargo:rerun-if-changed=console");
}
