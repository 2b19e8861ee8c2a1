//! `sdk`: writes a client's sources, with the game's messages.

use std::path::PathBuf;

use anyhow::anyhow;
use clap::{Args, Subcommand, builder::NonEmptyStringValueParser};
use evershard_plugins::base::message_types;
use evershard_sdk::{DescriptorPool, Language, Types, write_typescript};
use serde_json::{Value, json};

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
    /// Write TypeScript types of the game's messages, for the web client
    Typescript(Target),
}

#[derive(Args)]
pub(super) struct Target {
    /// A new or empty folder, or one that this command has written before
    dir: PathBuf,
    /// The assets whose scripts define messages [default: the game's own]
    #[arg(long, value_name = "DIR")]
    assets: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct Options {
    #[command(flatten)]
    target: Target,
    /// Build the native library from Evershard at this git URL [default: where this binary came from]
    #[arg(long, value_name = "URL", value_parser = NonEmptyStringValueParser::new())]
    git: Option<String>,
}

pub(super) fn run(game: &Game, command: &Command, json: bool) -> anyhow::Result<()> {
    match command {
        Command::C(options) => write_client(game, Language::C, options, json),
        Command::Csharp(options) => write_client(game, Language::CSharp, options, json),
        Command::Typescript(target) => {
            let types = Types::new(target.pools(game)?)?;
            write_typescript(&target.dir, &types)?;
            let (dir, count) = (target.dir.display(), types.message_count());
            let text =
                format!("Wrote the types of {count} messages to `{dir}`, as `messages.d.ts`.");
            output::either(json, target.report(&types), text)
        }
    }
}

impl Target {
    fn pools(&self, game: &Game) -> anyhow::Result<Vec<DescriptorPool>> {
        message_types(&game.game_spec(self.assets.as_deref())?).map_err(|why| anyhow!(why))
    }

    fn report(&self, types: &Types) -> Value {
        json!({ "path": self.dir.display().to_string(), "messages": types.message_count() })
    }
}

fn write_client(
    game: &Game,
    language: Language,
    options: &Options,
    json: bool,
) -> anyhow::Result<()> {
    let target = &options.target;
    let types = Types::with_built_in(target.pools(game)?)?;
    // The sources are of use without it: a team may share one build of the library.
    let origin = match Origin::choose(options.git.as_deref()) {
        Err(error) if options.git.is_none() => {
            tracing::warn!("{error}; the native library will be built from the registry");
            Origin::Registry
        }
        origin => origin?,
    };
    language.write(&target.dir, &types, &origin.dependency("client/c"), LOCK)?;
    let (dir, count) = (target.dir.display(), types.message_count());
    let text = format!(
        "Wrote the client and {count} messages to `{dir}`.\n{}\nIts README.md has the steps for each platform.",
        language.next_step()
    );
    output::either(json, target.report(&types), text)
}
