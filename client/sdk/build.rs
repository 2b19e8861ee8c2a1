//! The clients' sources are built into this crate, and the compiler alone would not notice a new file.

fn main() {
    for folder in ["c", "csharp", "native"] {
        println!("cargo:rerun-if-changed={folder}");
    }
}
