//! `sdk`: writes a client's sources, with the game's messages.

use std::path::PathBuf;

use anyhow::anyhow;
use clap::{Args, Subcommand, builder::NonEmptyStringValueParser};
use evershard_plugins::base::message_types;
use evershard_sdk::{Language, Types};
use serde_json::json;

use super::{
    origin::{LOCK, Origin},
    output,
};
use crate::Game;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Write the client for C and C++, with a CMake file
    C(Options),
    /// Write the client for C#, which is also a Unity package and has Godot nodes
    Csharp(Options),
}

#[derive(Args)]
pub(super) struct Options {
    /// A new or empty folder, or one that this command has written before
    dir: PathBuf,
    /// The assets whose scripts define messages [default: the game's own]
    #[arg(long, value_name = "DIR")]
    assets: Option<PathBuf>,
    /// Build the native library from Evershard at this git URL [default: where this binary came from]
    #[arg(long, value_name = "URL", value_parser = NonEmptyStringValueParser::new())]
    git: Option<String>,
}

pub(super) fn run(game: &Game, command: &Command, json: bool) -> anyhow::Result<()> {
    let (language, options) = match command {
        Command::C(options) => (Language::C, options),
        Command::Csharp(options) => (Language::CSharp, options),
    };
    let pools = message_types(&game.game_spec(options.assets.as_deref())?);
    let types = Types::with_built_in(pools.map_err(|why| anyhow!(why))?)?;
    // The sources are of use without it: a team may share one build of the library.
    let origin = match Origin::choose(options.git.as_deref()) {
        Err(error) if options.git.is_none() => {
            tracing::warn!("{error}; the native library will be built from the registry");
            Origin::Registry
        }
        origin => origin?,
    };
    language.write(&options.dir, &types, &origin.dependency("client/c"), LOCK)?;
    let (dir, count) = (options.dir.display(), types.message_count());
    let text = format!(
        "Wrote the client and {count} messages to `{dir}`.\n{}\nIts README.md has the steps for each platform.",
        language.next_step()
    );
    let value = json!({ "path": dir.to_string(), "messages": count });
    output::either(json, value, text)
}
