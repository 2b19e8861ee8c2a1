//! `client` and `bots`.

use std::{net::IpAddr, path::PathBuf, str::FromStr, time::Duration};

use anyhow::{Context, anyhow, ensure};
use clap::{Args, ValueEnum};
use evershard_client::{
    Account, Connector, Impairment,
    bots::{self, Behaviour, Progress},
    terminal,
};
use indicatif::{ProgressBar, ProgressStyle};
use tokio::io::{BufReader, stdin, stdout};

use super::output;
use crate::{Game, HostOptions};

#[derive(Args)]
#[command(
    after_help = "Commands, one a line: move X [Y] Z | path X Z X Z ... | steer DX DZ | stop | \
    enter MAP [PARTY] | call NAME JSON | password NEW | register NAME PASSWORD | export | \
    erase --yes | wait SECONDS | state | stats | quit"
)]
pub(super) struct ClientOptions {
    /// Of `dev` or an appmgr; several may be joined by commas
    url: String,
    /// The account's name
    #[arg(long, requires = "password", required_unless_present_any = ["guest", "jwt"])]
    account: Option<String>,
    /// Its password
    #[arg(long, env = "EVERSHARD_PASSWORD", hide_env_values = true)]
    password: Option<String>,
    /// Create the account if it is missing
    #[arg(long, conflicts_with = "guest")]
    register: bool,
    /// First make --password the account's new password, by this code from an operator
    #[arg(long, value_name = "CODE", requires = "account", conflicts_with_all = ["guest", "register"])]
    reset_code: Option<String>,
    /// Play as a new guest
    #[arg(long, conflicts_with = "account")]
    guest: bool,
    /// Sign in with a token from the studio's identity provider
    #[arg(
        long,
        env = "EVERSHARD_JWT",
        hide_env_values = true,
        value_name = "TOKEN"
    )]
    jwt: Option<String>,
    /// The character to play, created if it is missing [default: the account's name]
    #[arg(long, value_name = "NAME")]
    character: Option<String>,
    /// The game's own choices for a new character, as text [default: those of the game's first bot]
    #[arg(long, value_name = "TEXT")]
    creation: Option<String>,
    /// The same as hexadecimal bytes
    #[arg(long, value_name = "HEX", conflicts_with = "creation")]
    creation_hex: Option<String>,
    #[command(flatten)]
    hosting: HostingOptions,
    #[command(flatten)]
    network: ImpairmentOptions,
}

#[derive(Args)]
#[command(next_help_heading = "Taking over from a player's host")]
struct HostingOptions {
    /// Keep a copy of the game, and host it when its turn comes. The host needs `dev --successors`
    #[arg(long, conflicts_with = "account")]
    successor: bool,
    /// Where to keep the game once it is hosted here [default: in memory, so that it ends with its last host]
    #[arg(long, value_name = "DIR", requires = "successor")]
    data: Option<PathBuf>,
    /// The folder that holds worlds.csv, which must match the host's [default: the built-in assets]
    #[arg(long, value_name = "DIR", requires = "successor")]
    assets: Option<PathBuf>,
    /// The address to host at [default: the one that reaches the host]
    #[arg(long, value_name = "IP", requires = "successor")]
    address: Option<IpAddr>,
    /// The first of four ports to host at [default: free ones]
    #[arg(long, value_name = "PORT", requires = "successor")]
    port: Option<u16>,
    /// The admin API's token once it hosts [default: one that is made, and kept in --data]
    #[arg(
        long,
        env = "EVERSHARD_ADMIN_TOKEN",
        hide_env_values = true,
        value_name = "TOKEN"
    )]
    admin_token: Option<String>,
}

impl HostingOptions {
    fn for_successor(self) -> Option<HostOptions> {
        let mut options =
            (HostOptions::new().admin_token(self.admin_token)).port(self.port.unwrap_or(0));
        options = self.data.into_iter().fold(options, HostOptions::data);
        options = self.assets.into_iter().fold(options, HostOptions::assets);
        options = self.address.into_iter().fold(options, HostOptions::address);
        self.successor.then_some(options)
    }
}

#[derive(Args)]
pub(super) struct BotsOptions {
    /// Of `dev` or an appmgr; several may be joined by commas
    url: String,
    /// How many bots
    #[arg(long, default_value_t = 10)]
    count: usize,
    /// How long they play, once all have entered
    #[arg(long, default_value = "10", value_parser = evershard_cluster::settings::seconds)]
    seconds: Duration,
    /// The map to enter and stay on [default: roam from the start map]
    #[arg(long, value_name = "NAME")]
    map: Option<String>,
    /// What they do
    #[arg(long, value_enum, default_value = "game")]
    behaviour: BotBehaviour,
    /// Makes the bots' choices repeat
    #[arg(long)]
    seed: Option<u64>,
    #[command(flatten)]
    network: ImpairmentOptions,
}

#[derive(Clone, Copy, ValueEnum)]
enum BotBehaviour {
    /// What the game's own bots do
    Game,
    /// Walk from one nearby spot to the next
    Walk,
    /// Stand still
    Stand,
}

#[derive(Args)]
#[command(next_help_heading = "A simulated bad link (one value for each way, or UP/DOWN)")]
struct ImpairmentOptions {
    /// Delay, one way
    #[arg(long, value_name = "MS")]
    latency: Option<EachWay>,
    /// Further random delay, up to this much
    #[arg(long, value_name = "MS")]
    jitter: Option<EachWay>,
    /// Packets that are lost
    #[arg(long, value_name = "PERCENT")]
    loss: Option<EachWay>,
    /// Packets that arrive twice
    #[arg(long, value_name = "PERCENT")]
    duplicate: Option<EachWay>,
    /// Packets that later ones overtake
    #[arg(long, value_name = "PERCENT")]
    reorder: Option<EachWay>,
    /// The most that the link carries
    #[arg(long, value_name = "KB_PER_S")]
    bandwidth: Option<EachWay>,
    /// Makes the link's faults repeat
    #[arg(long, default_value_t = 0, value_name = "N")]
    link_seed: u64,
}

/// Towards the server, and from it.
#[derive(Clone, Copy)]
struct EachWay([f64; 2]);

impl FromStr for EachWay {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let number = |text: &str| match text.trim().parse() {
            Ok(number @ 0.0..=1e7) => Ok(number),
            _ => Err(anyhow!("{text:?} is not a number from 0 to 10,000,000")),
        };
        let (up, down) = text.split_once('/').unwrap_or((text, text));
        Ok(Self([number(up)?, number(down)?]))
    }
}

impl ImpairmentOptions {
    fn connector(&self, url: &str) -> anyhow::Result<Connector> {
        let [up, down] = [self.impairment(0)?, self.impairment(1)?];
        let connector = Connector::new(url)?;
        if [up, down] == [Impairment::default(); 2] {
            return Ok(connector);
        }
        Ok(connector.with_impairment(up, down, self.link_seed))
    }

    fn impairment(&self, way: usize) -> anyhow::Result<Impairment> {
        let value = |flag: Option<EachWay>| flag.map_or(0.0, |EachWay(values)| values[way]);
        let time = |flag| Duration::from_secs_f64(value(flag) / 1000.0);
        let share = |name: &str, flag| {
            ensure!(
                value(flag) <= 100.0,
                "--{name} is a percentage, so it is at most 100"
            );
            Ok((value(flag) / 100.0) as f32)
        };
        Ok(Impairment {
            latency: time(self.latency),
            jitter: time(self.jitter),
            loss: share("loss", self.loss)?,
            duplication: share("duplicate", self.duplicate)?,
            reordering: share("reorder", self.reorder)?,
            bandwidth: Some((value(self.bandwidth) * 1000.0) as u64).filter(|&bytes| bytes > 0),
        })
    }
}

pub(super) async fn client(game: &Game, options: ClientOptions, json: bool) -> anyhow::Result<()> {
    let connector = options.network.connector(&options.url)?;
    let creation = match (options.creation, options.creation_hex) {
        (Some(text), _) => text.into_bytes(),
        (_, Some(digits)) => hex::decode(digits).context("--creation-hex")?,
        (None, None) => game.bots.creation(0),
    };
    let password = options.password.unwrap_or_default();
    if let Some(code) = &options.reset_code {
        let mut login = connector.log_in().await?;
        login.reset_password(code, &password).await?;
    }
    let account = match (options.account, options.jwt) {
        (Some(name), _) => Account::named(name, password),
        (None, Some(jwt)) if !options.guest => Account::token(jwt),
        (None, _) => Account::guest(),
    };
    let mut account = account.with_creation(creation);
    if options.register {
        account = account.register_if_missing();
    }
    let hosting = options.hosting.for_successor();
    let options = terminal::Options::new(account)
        .character(options.character)
        .json(json);
    let play =
        async { Ok(terminal::run(&connector, options, BufReader::new(stdin()), stdout()).await?) };
    match hosting {
        Some(hosting) => {
            (game
                .successor(&connector, hosting)
                .await?
                .accompany(play, json))
            .await
        }
        None => play.await,
    }
}

pub(super) async fn bots(game: &Game, options: BotsOptions, json: bool) -> anyhow::Result<()> {
    let connector = options.network.connector(&options.url)?;
    let mut plan = bots::Options::new(options.count, options.seconds).map(options.map);
    if let Some(seed) = options.seed {
        plan = plan.seed(seed);
    }
    let bar = ProgressBar::new(0).with_style(ProgressStyle::with_template(
        "{msg:12} {wide_bar} {pos}/{len}",
    )?);
    let count = options.count as u64;
    let show = |progress| {
        let (stage, done, all) = match progress {
            Progress::Entering {
                entered, failed, ..
            } => ("entering", (entered + failed) as u64, count),
            Progress::Playing { elapsed, .. } => {
                ("playing (s)", elapsed.as_secs(), options.seconds.as_secs())
            }
            Progress::Leaving { remaining, .. } => {
                ("logging out", count.saturating_sub(remaining as u64), count)
            }
        };
        bar.set_message(stage);
        bar.set_length(all);
        bar.set_position(done);
    };
    let own = game.bots.clone();
    let creation = move |index| own.creation(index);
    let behaviour = match options.behaviour {
        BotBehaviour::Game => game.bots.clone(),
        BotBehaviour::Walk => Behaviour::default().with_creation(creation),
        BotBehaviour::Stand => Behaviour::new(|_| std::future::pending()).with_creation(creation),
    };
    let summary = bots::run(&connector, plan, behaviour, show).await;
    bar.finish_and_clear();
    output::either(json, &summary, &summary)?;
    let reason = summary.error_messages.first();
    let reason = reason.map_or("no reason was given", String::as_str);
    ensure!(
        summary.entered > 0 || count == 0,
        "no bot entered: {reason}"
    );
    Ok(())
}
