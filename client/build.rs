//! The web client is built into this crate, and the compiler alone would not notice a new file.

fn main() {
    println!("cargo:rerun-if-changed=web/src");
}
