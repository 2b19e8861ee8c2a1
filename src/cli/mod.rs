//! A game's command line.

mod assets;
mod completions;
mod ctl;
#[cfg(test)]
mod deploy_tests;
mod discover;
mod examples;
#[cfg(test)]
mod limits_tests;
#[cfg(test)]
mod links_tests;
pub(crate) mod log_queue;
mod logging;
mod new;
mod origin;
pub(crate) mod output;
mod play;
mod replay;
mod sdk;
mod settings;
#[cfg(feature = "testing")]
mod sim;
mod store;

use std::{env, path::Path, process::ExitCode};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::{Game, serve};

/// Runs, inspects and tests a persistent multiplayer world.
///
/// A server's settings come from flags, then EVERSHARD_* variables, then evershard.toml.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print JSON on stdout, one value a line
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    logging: logging::Options,
}

#[derive(Subcommand)]
enum Command {
    /// Run every role in one process, with nothing else to install
    Dev(serve::dev::Options),
    /// Run a login gateway: accounts, characters, and tokens for the game gateways
    Login(serve::roles::login::Options),
    /// Run a game gateway, which holds clients' connections
    Game(serve::roles::game::Options),
    /// Run a space, which hosts worlds
    Space(serve::roles::space::Options),
    /// Run an appmgr, which places worlds and serves discovery and the admin API
    Appmgr(serve::roles::appmgr::Options),
    /// Run a dbmgr, which reads and writes the store
    Dbmgr(serve::roles::dbmgr::Options),
    /// Move or back up a store
    #[command(subcommand)]
    Store(store::Command),
    /// List the hosts that announce themselves on the local network
    Discover(discover::Options),
    /// Play from the terminal, a command a line
    Client(play::ClientOptions),
    /// Load a server with guests that keep playing
    Bots(play::BotsOptions),
    /// Look into a running server, and change it
    Ctl(ctl::Options),
    /// Validate an assets folder
    Check(assets::CheckOptions),
    /// Show the route that a character would walk
    Path(assets::PathOptions),
    /// Run a recorded world again, and check that it does the same
    Replay(replay::Options),
    /// Run the whole cluster under simulated faults, from a seed
    #[cfg(feature = "testing")]
    Sim(sim::Options),
    /// Measure what worlds cost on this machine
    #[cfg(feature = "testing")]
    #[command(subcommand)]
    Bench(crate::bench::Command),
    /// Write the crate of a new game
    New(new::Options),
    /// Write a client for C, C++, Unity or Godot, with the game's messages
    #[command(subcommand)]
    Sdk(sdk::Command),
    /// Print a script that completes commands and flags in a shell
    Completions(completions::Options),
}

/// The commands whose flags are settings.
const SERVERS: &[&str] = &["dev", "login", "game", "space", "appmgr", "dbmgr"];

impl Game {
    /// Runs the command that the process's arguments name.
    pub fn run(self) -> ExitCode {
        let stderr = logging::Stderr::open().expect("a process can start a second thread");
        match parse(&self).and_then(|cli| execute(&self, cli, &stderr)) {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => {
                stderr.line(&format!("error: {}", output::describe(&error)));
                ExitCode::FAILURE
            }
        }
    }
}

/// The name that the binary was run by, which may differ from the game's.
fn binary_name(game: &Game) -> String {
    let typed = env::args_os().next().unwrap_or_default();
    let file = Path::new(&typed).file_name().and_then(|name| name.to_str());
    let name = file.map(|file| file.trim_end_matches(env::consts::EXE_SUFFIX));
    name.unwrap_or(&game.name).to_owned()
}

fn command_line(game: &Game) -> clap::Command {
    Cli::command().name(&game.name).version(&game.version)
}

fn parse(game: &Game) -> anyhow::Result<Cli> {
    let command = examples::add_to(command_line(game), &binary_name(game));
    let configured =
        settings::File::read().and_then(|file| settings::apply(command.clone(), SERVERS, &file));
    let command = configured.inspect_err(|_| {
        // The help is what one needs in order to mend the file.
        if let Err(help) = command.try_get_matches()
            && !help.use_stderr()
        {
            help.exit();
        }
    })?;
    Ok(Cli::from_arg_matches(&command.get_matches()).unwrap_or_else(|error| error.exit()))
}

fn execute(game: &Game, cli: Cli, stderr: &logging::Stderr) -> anyhow::Result<()> {
    cli.logging.install(stderr)?;
    // Each WebSocket and HTTP client takes a descriptor, and the usual soft limit is 1,024.
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        tracing::warn!(%error, "the limit on open files could not be raised");
    }
    let json = cli.json;
    match cli.command {
        Command::Dev(options) => run_server(serve::dev::run(game, options, json)),
        Command::Login(options) => run_server(serve::roles::login::run(options, json)),
        Command::Game(options) => run_server(serve::roles::game::run(options, json)),
        Command::Space(options) => run_server(serve::roles::space::run(game, options, json)),
        Command::Appmgr(options) => run_server(serve::roles::appmgr::run(game, options, json)),
        Command::Dbmgr(options) => run_server(serve::roles::dbmgr::run(options, json)),
        Command::Store(command) => block_on(store::run(command, json)),
        Command::Discover(options) => block_on(discover::run(options, json)),
        Command::Client(options) => block_on(play::client(game, options, json)),
        Command::Bots(options) => block_on(play::bots(game, options, json)),
        Command::Ctl(options) => block_on(ctl::run(options, json)),
        Command::Check(options) => assets::check(game, &options, json),
        Command::Path(options) => assets::path(&options, json),
        Command::Replay(options) => replay::run(game, &options, json),
        #[cfg(feature = "testing")]
        Command::Sim(options) => sim::run(game, &options, json),
        #[cfg(feature = "testing")]
        Command::Bench(command) => crate::bench::run(command, json),
        Command::New(options) => new::run(&options, json),
        Command::Sdk(command) => sdk::run(game, &command, json),
        Command::Completions(options) => {
            completions::run(command_line(game), &binary_name(game), &options, json)
        }
    }
}

fn run_server(server: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    logging::log_panics();
    block_on(server)
}

fn block_on(command: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(command);
    // A read of stdin cannot be interrupted, and must not keep the process alive.
    runtime.shutdown_background();
    result
}
