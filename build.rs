//! Compiles the messages of the sample game, and those of the tests.

use evershard_build::{Error, Protos};

fn main() -> Result<(), Error> {
    // They are built into the binary, and the compiler alone would not notice a new file.
    for folder in ["assets", "demo/page", "src/serve/viewer"] {
        println!("cargo:rerun-if-changed={folder}");
    }
    // Only `cargo package` makes this file. `new` then gives games a version instead of a path.
    println!("cargo:rustc-check-cfg=cfg(packaged)");
    if std::path::Path::new("Cargo.toml.orig").exists() {
        println!("cargo:rustc-cfg=packaged");
    }
    Protos::in_folder("demo/proto")
        .resource("GuildFunds")
        .resource("Market")
        .compile()?;
    Protos::in_folder("tests/engines/proto")
        .named("engine_protos")
        .compile()?;
    Protos::in_folder("tests/product/proto")
        .named("product_protos")
        .resource("Diary")
        .compile()?;
    Protos::in_folder("tests/proto")
        .named("test_protos")
        .resource("Weather")
        .resource("Vault")
        .compile()
}
