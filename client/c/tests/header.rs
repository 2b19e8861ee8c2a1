//! The header that `sdk c` writes is the one that cbindgen makes of this crate.

use std::{env, fs};

#[test]
fn the_header_is_up_to_date() {
    let (folder, path) = (env!("CARGO_MANIFEST_DIR"), "../sdk/c/include/evershard.h");
    let mut generated = Vec::new();
    cbindgen::Builder::new()
        .with_config(cbindgen::Config::from_file("cbindgen.toml").unwrap())
        .with_src(format!("{folder}/src/lib.rs"))
        .generate()
        .unwrap()
        .write(&mut generated);
    if env::var_os("EVERSHARD_WRITE_HEADER").is_some() {
        fs::write(path, &generated).unwrap();
    }
    let advice = "run this test with EVERSHARD_WRITE_HEADER=1, and make Native.cs match";
    assert!(fs::read(path).unwrap() == generated, "{advice}");
}
