//! Compiles the protocol's .proto files, without `protoc`.

use std::{env, path::Path};

const FILES: &[&str] = &[
    "login.proto",
    "accounts.proto",
    "operators.proto",
    "game.proto",
    "world.proto",
    "node.proto",
    "store.proto",
    "placement.proto",
    "fleet.proto",
    "layout.proto",
    "actors.proto",
    "deletion.proto",
    "relay.proto",
    "recording.proto",
    "inspection.proto",
    "services.proto",
    "social.proto",
    "social_state.proto",
];

/// Enums that clients match on, and that gain values.
const GROWING: [&str; 2] = [".evershard.game.CloseReason", ".evershard.login.Refusal"];

fn config() -> prost_build::Config {
    let mut config = prost_build::Config::new();
    for name in GROWING {
        config.type_attribute(name, "#[non_exhaustive]");
    }
    config.enable_type_names();
    config
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo:rerun-if-changed=proto");
    config()
        .bytes(["."])
        .btree_map(["."])
        .type_attribute(".evershard.actors.DueActor", "#[derive(PartialOrd, Ord)]")
        .type_attribute(".evershard.actors.Version", "#[derive(PartialOrd, Ord)]")
        .type_attribute(".evershard.node.Region", "#[derive(PartialOrd, Ord)]")
        .type_attribute(
            ".evershard.social_state.TicketId",
            "#[derive(PartialOrd, Ord)]",
        )
        // These hold secrets, so `proto.rs` gives them a `Debug` that prints no field.
        .skip_debug([
            ".evershard.login.Credentials",
            ".evershard.login.Guest",
            ".evershard.login.IdentityToken",
            ".evershard.login.ResetPassword",
            ".evershard.login.ChangePassword",
            ".evershard.login.Erase",
            ".evershard.accounts.SetPassword",
            ".evershard.login.SignedIn",
            ".evershard.login.Selected",
            ".evershard.game.Hello",
            ".evershard.game.Welcome",
            ".evershard.store.CreateAccount",
            ".evershard.store.Account",
        ])
        .compile_fds(protox::compile(FILES, ["proto"])?)?;

    // A replay checks frames by the last. Worlds send the others to clients, as they do a game's own.
    for name in [
        "authority",
        "builtin",
        "deletion",
        "lockstep",
        "services",
        "social",
        "social_state",
        "recording",
    ] {
        let descriptors = protox::Compiler::new(["proto"])?
            .include_imports(true)
            .open_file(format!("{name}.proto"))?
            .encode_file_descriptor_set();
        std::fs::write(
            Path::new(&env::var("OUT_DIR")?).join(format!("{name}.bin")),
            descriptors,
        )?;
    }
    config()
        .bytes([".evershard.authority"])
        .compile_fds(protox::compile(
            ["authority.proto", "builtin.proto"],
            ["proto"],
        )?)?;
    config()
        .bytes(["."])
        .compile_fds(protox::compile(["lockstep.proto"], ["proto"])?)?;
    Ok(())
}
