//! Compiles the protocol's .proto files, without `protoc`.

use std::{env, path::Path};

const FILES: [&str; 9] = [
    "login.proto",
    "game.proto",
    "world.proto",
    "node.proto",
    "store.proto",
    "placement.proto",
    "relay.proto",
    "recording.proto",
    "inspection.proto",
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo:rerun-if-changed=proto");
    prost_build::Config::new()
        .bytes(["."])
        .btree_map(["."])
        // These hold secrets, so `proto.rs` gives them a `Debug` that prints no field.
        .skip_debug([
            ".evershard.login.Credentials",
            ".evershard.login.Guest",
            ".evershard.login.SignedIn",
            ".evershard.login.Selected",
            ".evershard.game.Hello",
            ".evershard.game.Welcome",
            ".evershard.store.CreateAccount",
            ".evershard.store.Account",
        ])
        .compile_fds(protox::compile(FILES, ["proto"])?)?;

    // Worlds send all but the last to clients, as they do a game's own. A replay checks frames by the last.
    for name in ["authority", "builtin", "lockstep", "recording"] {
        let descriptors = protox::Compiler::new(["proto"])?
            .include_imports(true)
            .open_file(format!("{name}.proto"))?
            .encode_file_descriptor_set();
        std::fs::write(
            Path::new(&env::var("OUT_DIR")?).join(format!("{name}.bin")),
            descriptors,
        )?;
    }
    prost_build::Config::new()
        .enable_type_names()
        .bytes([".evershard.authority"])
        .compile_fds(protox::compile(
            ["authority.proto", "builtin.proto"],
            ["proto"],
        )?)?;
    prost_build::Config::new()
        .enable_type_names()
        .bytes(["."])
        .enum_attribute(".evershard.lockstep.EndCause", "#[non_exhaustive]")
        .enum_attribute(".evershard.lockstep.ResyncCause", "#[non_exhaustive]")
        .compile_fds(protox::compile(["lockstep.proto"], ["proto"])?)?;
    Ok(())
}
