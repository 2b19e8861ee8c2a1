mod greeting;

mod protos {
    evershard::protos!();
}

use evershard::prelude::*;

fn game() -> Game {
    Game::new(env!("CARGO_PKG_NAME"))
        .version(env!("CARGO_PKG_VERSION"))
        .assets(evershard::embed_assets!("$CARGO_MANIFEST_DIR/assets"))
        .plugin("greeting", greeting::GreetingPlugin)
}

fn main() -> std::process::ExitCode {
    game().run()
}
