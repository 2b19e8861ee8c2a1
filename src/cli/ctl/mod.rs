//! `ctl`: the admin API from the command line.

mod account;
mod actors;
mod admin;
mod character;
mod operator;
mod plugin;
mod record;
mod table;

use std::time::Duration;

use clap::{Args, Subcommand};
use serde::Serialize;
use serde_json::{Value, json};

use self::{
    account::Who,
    admin::{Admin, Request, cell, get, post},
};
use super::output;

const FOLLOW_INTERVAL: Duration = Duration::from_millis(100);

// The columns of the tables that several commands print.
const NODES: &str = "id role load utilisation draining failing other_maps url";
const WORLDS: &str =
    "id map region space epoch players micros_per_tick overruns commit_age_ms plugins";
const PLAYER: &str =
    "name account character login online game world map space epoch destination ban playing";

#[derive(Args)]
pub(super) struct Options {
    /// Of `dev` or an appmgr: http:// on this machine, else https://, which may end in
    /// #sha256=FINGERPRINT; several may be joined by commas
    url: String,
    /// `dev` keeps its own in the data folder, as `admin-token`
    #[arg(
        long,
        global = true,
        env = "EVERSHARD_ADMIN_TOKEN",
        hide_env_values = true,
        value_name = "TOKEN"
    )]
    admin_token: Option<String>,
    #[command(subcommand)]
    action: Action,
}

#[derive(Args, Serialize)]
struct Grant {
    /// A character's name
    name: String,
    /// A message that a plugin accepts as a letter
    letter: String,
    /// Its fields, if it has any
    #[arg(value_name = "JSON", value_parser = |text: &str| text.parse::<Value>())]
    value: Option<Value>,
    /// Such as an order's number; the same key never sends a second letter
    #[arg(long)]
    key: String,
}

#[derive(Subcommand)]
enum Action {
    /// List the nodes
    Nodes,
    /// List the maps
    Maps,
    /// List the running worlds
    Worlds,
    /// List the worlds that moved to another space lately, and why
    Moves,
    /// List the loaded actors
    Actors,
    /// Show an actor's state, and load it if need be
    Actor { kind: String, key: String },
    /// List, retry, return and discard the letters that were set aside
    #[command(subcommand)]
    DeadLetters(actors::DeadLetters),
    /// List a world's entities
    Entities { world: String },
    /// Show one entity's components
    Entity { world: String, id: String },
    /// List the characters that are in a world
    Players,
    /// Show a character's stored components and letters, whether or not it is online
    Character { name: String },
    /// Rename a character; one that is in a world is kicked first
    Rename { name: String, new_name: String },
    /// Have a stuck character enter next at a spawn; one that is in a world is kicked first
    Move {
        name: String,
        /// A public map [default: the start map]
        #[arg(long)]
        map: Option<String>,
    },
    /// Show, export or erase an account, reset its password, or change its roles
    #[command(subcommand)]
    Account(account::Action),
    /// List, add and remove operators, each with a token of their own
    #[command(subcommand)]
    Operator(operator::Action),
    /// List what operators have changed, newest first
    Audit {
        /// The last id of the page before
        #[arg(long, value_name = "ID")]
        before: Option<String>,
        /// The most rows [default: 200]
        #[arg(long, value_name = "N")]
        limit: Option<u32>,
    },
    /// List the letters that `grant` can send, with their fields
    Letters,
    /// Move a world to another space, with its players
    Migrate { world: String, node: String },
    /// Empty a space or a game gateway; a process of that role alone then exits
    Drain { node: String },
    /// Save a player and close their connection; they may log in again
    Kick {
        #[command(flatten)]
        who: Who,
        /// What the player is told
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Kick a player, and refuse the account's logins
    Ban {
        #[command(flatten)]
        who: Who,
        /// What the player is told
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Let a banned account log in again
    Unban {
        #[command(flatten)]
        who: Who,
    },
    /// List the banned accounts
    Bans,
    /// Show a line of text to every player
    Announce { text: String },
    /// Send a character a letter, once for each key
    Grant(Grant),
    /// Print one account's path through the nodes, a line at each change
    Follow {
        #[command(flatten)]
        who: Who,
        /// Print one line, and exit
        #[arg(long)]
        once: bool,
    },
    /// List, load and roll back data tables
    #[command(subcommand)]
    Table(table::Action),
    /// Record a world, for `replay`
    #[command(subcommand)]
    Record(record::Action),
    /// List, add, remove and load plugins
    Plugin(plugin::Options),
}

pub(super) async fn run(options: Options, json: bool) -> anyhow::Result<()> {
    let admin = Admin::new(&options.url, options.admin_token, json)?;
    let (request, columns) = match options.action {
        Action::Nodes => (get(&["nodes"]), NODES),
        Action::Maps => (get(&["maps"]), "name kind capacity problem"),
        Action::Worlds => (get(&["worlds"]), WORLDS),
        Action::Moves => (
            get(&["moves"]),
            "moved_at world name players from to cause why",
        ),
        Action::Actors => (get(&["actors"]), "kind key world space asleep"),
        Action::Actor { kind, key } => return actors::show(&admin, kind, key).await,
        Action::DeadLetters(action) => (action.request(), actors::DEAD_LETTERS),
        Action::Entities { world } => return entities(&admin, &world).await,
        Action::Entity { world, id } => return entity(&admin, &world, &id).await,
        Action::Players => (get(&["players"]), "name account world game online"),
        Action::Character { name } => return character::show(&admin, name).await,
        Action::Rename { name, new_name } => {
            let body = json!({ "name": name, "new_name": new_name });
            (
                post(&["character", "rename"]).json(body),
                "name account character",
            )
        }
        Action::Move { name, map } => {
            let body = json!({ "name": name, "map": map });
            (post(&["character", "move"]).json(body), "name map")
        }
        Action::Account(action) => return account::run(&admin, action).await,
        Action::Operator(action) => operator::request(action),
        Action::Audit { before, limit } => (
            get(&["audit"])
                .query("before", before)
                .query("limit", limit),
            "id asked_at operator status action details",
        ),
        Action::Letters => return character::letters(&admin).await,
        Action::Migrate { world, node } => {
            let body = json!({ "space": node });
            (post(&["worlds", &world, "migrate"]).json(body), WORLDS)
        }
        Action::Drain { node } => (post(&["nodes", &node, "drain"]), NODES),
        Action::Kick { who, reason } => (moderate("kick", who, reason), PLAYER),
        Action::Ban { who, reason } => (moderate("ban", who, reason), PLAYER),
        Action::Unban { who } => (moderate("unban", who, None), PLAYER),
        Action::Bans => (get(&["bans"]), "account name reason"),
        Action::Announce { text } => (post(&["announce"]).json(json!({ "text": text })), NODES),
        Action::Grant(grant) => (
            post(&["grant"]).json(json!(grant)),
            "key name letter repeated",
        ),
        Action::Follow { who, once } => return follow(&admin, who, once).await,
        Action::Table(action) => return table::run(&admin, action).await,
        Action::Record(action) => return record::run(&admin, action).await,
        Action::Plugin(options) => return plugin::run(&admin, options).await,
    };
    admin.print(&admin.ask(&request).await?, columns)
}

fn moderate(action: &str, who: Who, reason: Option<String>) -> Request {
    let mut body = json!(who);
    if let Some(reason) = reason {
        body["reason"] = reason.into();
    }
    post(&[action]).json(body)
}

/// Lists every page. Each is as of its own tick.
async fn entities(admin: &Admin, world: &str) -> anyhow::Result<()> {
    let mut rows = Vec::<Value>::new();
    loop {
        let after = rows.last().and_then(|row| row["id"].as_str());
        let request = get(&["worlds", world, "entities"]).query("after", after.or(Some("0")));
        match admin.ask(&request).await? {
            Value::Array(page) if !page.is_empty() => rows.extend(page),
            _ => return admin.print(&rows.into(), "id name character x z components"),
        }
    }
}

async fn entity(admin: &Admin, world: &str, id: &str) -> anyhow::Result<()> {
    let answer = admin.ask(&get(&["worlds", world, "entities", id])).await?;
    if admin.json {
        return output::line(answer);
    }
    let shown = answer[0]["components"].as_object().into_iter().flatten();
    let shown = shown.map(|(name, value)| vec![name.clone(), cell(value)]);
    let omitted = answer[0]["omitted"].as_array().into_iter().flatten();
    let omitted = omitted.map(|name| vec![cell(name), "(too large to show)".into()]);
    output::table(&["component", "value"], shown.chain(omitted))
}

async fn follow(admin: &Admin, who: Who, once: bool) -> anyhow::Result<()> {
    let (request, mut last) = (who.query(get(&["player"])), None);
    loop {
        let seen = match admin.ask(&request).await {
            Err(error) if last.is_none() => return Err(error),
            // Later errors are only logged, since operators follow players through outages.
            answer => answer.map_err(|error| output::describe(&error)),
        };
        match &seen {
            _ if last.as_ref() == Some(&seen) => {}
            Ok(rows) => {
                let keys = PLAYER.split(' ').filter(|&key| !rows[0][key].is_null());
                let pairs = keys.map(|key| format!("{key}={}", cell(&rows[0][key])));
                let text = output::printable(&Vec::from_iter(pairs).join(" "));
                output::either(admin.json, &rows[0], text)?;
            }
            Err(why) => tracing::warn!("{why}"),
        }
        if once {
            return Ok(());
        }
        last = Some(seen);
        tokio::time::sleep(FOLLOW_INTERVAL).await;
    }
}
