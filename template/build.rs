fn main() -> Result<(), evershard_build::Error> {
    // They are built into the binary.
    println!("cargo:rerun-if-changed=assets");
    evershard_build::Protos::in_folder("proto").compile()
}
