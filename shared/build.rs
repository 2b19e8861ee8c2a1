//! Compiles the protocol's .proto files, without `protoc`.

const FILES: [&str; 7] = [
    "login.proto",
    "game.proto",
    "world.proto",
    "node.proto",
    "store.proto",
    "placement.proto",
    "relay.proto",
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
    Ok(())
}
