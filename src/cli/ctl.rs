//! `ctl`: the admin API from the command line.

mod entities;
mod record;

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, anyhow, bail};
use clap::{Args, Subcommand, builder::NonEmptyStringValueParser};
use evershard_coordinator::appmgr::TOOL_HEADER;
use evershard_transport::http_client::{HttpClient, PlainHttp};
use reqwest::{Method, Response};
use serde_json::{Value, json};

use super::output;

const TIMEOUT: Duration = Duration::from_secs(120);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const FOLLOW_INTERVAL: Duration = Duration::from_millis(100);
const NODE_COLUMNS: &[&str] = &[
    "id",
    "role",
    "load",
    "draining",
    "failing",
    "other_maps",
    "url",
];
const WORLD_COLUMNS: &[&str] = &[
    "id",
    "map",
    "space",
    "epoch",
    "players",
    "micros_per_tick",
    "overruns",
    "commit_age_ms",
    "plugins",
];
const MAP_COLUMNS: &[&str] = &["name", "kind", "capacity", "problem"];
const CATALOG_COLUMNS: &[&str] = &["name", "version", "stored", "needs"];
const CHOICE_COLUMNS: &[&str] = &["name", "map", "world", "enabled", "version", "problem"];
const PLAYER_COLUMNS: &[&str] = &["name", "account", "world", "game", "online"];
const GRANT_COLUMNS: &[&str] = &["key", "name", "letter", "repeated"];
const TRACE_COLUMNS: &[&str] = &[
    "name",
    "account",
    "character",
    "login",
    "online",
    "game",
    "world",
    "map",
    "space",
    "epoch",
    "destination",
    "ban",
    "playing",
];
const BAN_COLUMNS: &[&str] = &["account", "name", "reason"];
const PLUGIN_COLUMNS: &[&str] = &[
    "world",
    "name",
    "version",
    "running",
    "micros_per_tick",
    "problem",
    "last_failure",
];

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

#[derive(Args)]
struct Who {
    /// A character's name or an account's
    name: String,
    /// Which of the two it is, or that it is an account's id
    #[arg(long, value_parser = ["character", "account", "id"])]
    kind: Option<String>,
}

#[derive(Subcommand)]
enum Action {
    /// List the nodes
    Nodes,
    /// List the maps
    Maps,
    /// List the running worlds
    Worlds,
    /// List a world's entities
    Entities { world: String },
    /// Show one entity's components
    Entity { world: String, id: String },
    /// List the characters that are in a world
    Players,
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
    Grant {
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
    },
    /// Print one account's path through the nodes, a line at each change
    Follow {
        #[command(flatten)]
        who: Who,
        /// Print one line, and exit
        #[arg(long)]
        once: bool,
    },
    /// Record a world, for `replay`
    #[command(subcommand)]
    Record(record::Action),
    /// List, add, remove and load plugins
    Plugin {
        #[command(subcommand)]
        action: PluginAction,
        /// Only in this world [default: everywhere]
        #[arg(long, global = true, value_name = "ID", conflicts_with = "map", value_parser = NonEmptyStringValueParser::new())]
        world: Option<String>,
        /// Only in this map's worlds
        #[arg(long, global = true, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
        map: Option<String>,
    },
}

#[derive(Subcommand)]
enum PluginAction {
    /// Show what each world really runs
    List,
    /// Show the stored changes, which hold whether or not a world is running
    Choices,
    /// List the plugins and stored scripts that can be added
    Catalog,
    /// Start a plugin of the catalog, or a stored script
    Add { name: String },
    /// Stop a plugin; its saved data stays
    Remove {
        name: String,
        /// Remove `persistence` even from worlds that have characters
        #[arg(long)]
        force: bool,
    },
    /// Store a Luau script as a new version, and run it; it is named after the file
    Load { file: PathBuf },
    /// List a script's stored versions
    Versions { name: String },
    /// Run an earlier version of a script
    Rollback {
        name: String,
        /// [default: the one before the version in use]
        version: Option<u32>,
    },
}

struct Admin {
    servers: Vec<HttpClient>,
    token: String,
}

pub(super) async fn run(options: Options, json: bool) -> anyhow::Result<()> {
    let admin = Admin::new(&options.url, options.admin_token)?;
    let (rows, columns): (Value, &[&str]) = match options.action {
        Action::Nodes => (admin.get("nodes").await?, NODE_COLUMNS),
        Action::Worlds => (admin.get("worlds").await?, WORLD_COLUMNS),
        Action::Maps => (admin.get("maps").await?, MAP_COLUMNS),
        Action::Entities { world } => (entities::list(&admin, &world).await?, entities::COLUMNS),
        Action::Entity { world, id } => (
            entities::one(&admin, &world, &id, json).await?,
            entities::COMPONENT_COLUMNS,
        ),
        Action::Players => (admin.get("players").await?, PLAYER_COLUMNS),
        Action::Migrate { world, node } => {
            let path = ["worlds", &world, "migrate"];
            (
                admin.post(&path, json!({ "space": node })).await?,
                WORLD_COLUMNS,
            )
        }
        Action::Drain { node } => {
            let path = ["nodes", &node, "drain"];
            (
                admin.ask(Method::POST, &path, &[], None).await?,
                NODE_COLUMNS,
            )
        }
        Action::Kick { who, reason } => {
            let body = json!({ "name": who.name, "kind": who.kind, "reason": reason });
            (admin.post(&["kick"], body).await?, TRACE_COLUMNS)
        }
        Action::Ban { who, reason } => {
            let body = json!({ "name": who.name, "kind": who.kind, "reason": reason });
            (admin.post(&["ban"], body).await?, TRACE_COLUMNS)
        }
        Action::Unban { who } => {
            let body = json!({ "name": who.name, "kind": who.kind });
            (admin.post(&["unban"], body).await?, TRACE_COLUMNS)
        }
        Action::Bans => (
            admin.ask(Method::GET, &["bans"], &[], None).await?,
            BAN_COLUMNS,
        ),
        Action::Announce { text } => (
            admin.post(&["announce"], json!({ "text": text })).await?,
            NODE_COLUMNS,
        ),
        Action::Grant {
            name,
            letter,
            value,
            key,
        } => {
            let body = json!({ "key": key, "name": name, "letter": letter, "value": value });
            (admin.post(&["grant"], body).await?, GRANT_COLUMNS)
        }
        Action::Follow { who, once } => return follow(&admin, who, once, json).await,
        Action::Record(action) => record::run(&admin, action).await?,
        Action::Plugin { action, world, map } => {
            let scope = [
                world.map(|world| ("world", world)),
                map.map(|map| ("map", map)),
            ];
            plugin(&admin, action, scope.into_iter().flatten().collect()).await?
        }
    };
    if json {
        return output::line(rows);
    }
    let cells = |row: &Value| columns.iter().map(|&column| cell(&row[column])).collect();
    output::table(columns, rows.as_array().into_iter().flatten().map(cells))
}

async fn follow(admin: &Admin, who: Who, once: bool, json: bool) -> anyhow::Result<()> {
    let mut query = vec![("name", who.name)];
    query.extend(who.kind.map(|kind| ("kind", kind)));
    let mut last = None;
    loop {
        let seen = match admin.ask(Method::GET, &["player"], &query, None).await {
            Err(error) if last.is_none() => return Err(error),
            // An outage is when one follows a player, so it does not end this.
            answer => answer.map_err(|error| output::describe(&error)),
        };
        match &seen {
            _ if last.as_ref() == Some(&seen) => {}
            Ok(rows) if json => output::line(&rows[0])?,
            Ok(rows) => {
                let set = TRACE_COLUMNS.iter().filter(|&&key| !rows[0][key].is_null());
                let pairs: Vec<_> = set
                    .map(|&key| format!("{key}={}", cell(&rows[0][key])))
                    .collect();
                output::line(pairs.join(" "))?;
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

async fn plugin(
    admin: &Admin,
    action: PluginAction,
    mut query: Vec<(&str, String)>,
) -> anyhow::Result<(Value, &'static [&'static str])> {
    let (method, name, body) = match action {
        PluginAction::List => {
            return Ok((
                admin.ask(Method::GET, &["plugins"], &query, None).await?,
                PLUGIN_COLUMNS,
            ));
        }
        PluginAction::Choices => {
            let rows = admin.ask(Method::GET, &["choices"], &query, None).await?;
            return Ok((rows, CHOICE_COLUMNS));
        }
        PluginAction::Catalog => return Ok((admin.get("catalog").await?, CATALOG_COLUMNS)),
        PluginAction::Versions { name } => {
            return Ok((
                admin
                    .ask(Method::GET, &["scripts", &name], &query, None)
                    .await?,
                &["version", "in_use", "source"],
            ));
        }
        PluginAction::Add { name } => (Method::PUT, name, None),
        PluginAction::Remove { name, force } => {
            query.push(("force", force.to_string()));
            (Method::DELETE, name, None)
        }
        PluginAction::Load { file } => {
            let source = (std::fs::read(&file).map_err(|error| error.to_string()))
                .and_then(|bytes| evershard_space::ScriptFile::decode(&bytes))
                .map_err(|reason| anyhow::anyhow!("{}: {reason}", file.display()))?;
            let name = file
                .file_stem()
                .with_context(|| format!("{} is not a file", file.display()))?;
            (
                Method::PUT,
                name.to_string_lossy().to_lowercase(),
                Some(json!({ "source": source })),
            )
        }
        PluginAction::Rollback { name, version } => {
            let version = match version {
                Some(version) => version,
                None => previous_version(
                    &(admin.ask(Method::GET, &["scripts", &name], &query, None)).await?,
                    &name,
                )?,
            };
            (Method::PUT, name, Some(json!({ "version": version })))
        }
    };
    Ok((
        admin.ask(method, &["plugins", &name], &query, body).await?,
        PLUGIN_COLUMNS,
    ))
}

/// `versions` are oldest first.
fn previous_version(versions: &Value, name: &str) -> anyhow::Result<u32> {
    let versions = versions.as_array().map_or(&[][..], Vec::as_slice);
    match versions.iter().position(|row| row["in_use"] == true) {
        Some(0) => bail!("`{name}` is at its first version"),
        Some(index) => Ok(serde_json::from_value(
            versions[index - 1]["version"].clone(),
        )?),
        None => bail!("no stored version of `{name}` is in use there; say which version to run"),
    }
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) if text.contains('\n') && text.len() > 200 => {
            format!("{}...", text.lines().next().unwrap_or_default())
        }
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(" "),
        Value::Number(number) if number.is_f64() => {
            format!("{:.1}", number.as_f64().unwrap_or_default())
        }
        other => other.to_string(),
    }
}

impl Admin {
    fn new(urls: &str, token: Option<String>) -> anyhow::Result<Self> {
        let parse = |url: &str| {
            let builder = reqwest::Client::builder().connect_timeout(CONNECT_TIMEOUT);
            HttpClient::new(url.trim(), PlainHttp::ThisMachine, builder)
                .with_context(|| format!("cannot send the admin token to {url:?}"))
        };
        Ok(Self {
            servers: urls.split(',').map(parse).collect::<Result<_, _>>()?,
            token: token.context("set EVERSHARD_ADMIN_TOKEN; `dev` keeps its token in its data folder, as `admin-token`")?,
        })
    }

    async fn get(&self, listing: &str) -> anyhow::Result<Value> {
        self.ask(Method::GET, &[listing], &[], None).await
    }

    async fn post(&self, path: &[&str], body: Value) -> anyhow::Result<Value> {
        self.ask(Method::POST, path, &[], Some(body)).await
    }

    async fn ask(
        &self,
        method: Method,
        path: &[&str],
        query: &[(&str, String)],
        body: Option<Value>,
    ) -> anyhow::Result<Value> {
        read_json(self.send(method, path, query, body, TIMEOUT).await?).await
    }

    /// Asks the first server that can be reached. A refusal is an error.
    async fn send(
        &self,
        method: Method,
        path: &[&str],
        query: &[(&str, String)],
        body: Option<Value>,
        timeout: Duration,
    ) -> anyhow::Result<Response> {
        let mut failure = anyhow!("no URL was given");
        for HttpClient { url: base, http } in &self.servers {
            let mut url = base.clone();
            url.path_segments_mut()
                .map_err(|()| anyhow!("{base} cannot have a path"))?
                .pop_if_empty()
                .push("admin")
                .extend(path);
            let request = http
                .request(method.clone(), url)
                .query(query)
                .timeout(timeout)
                .header(TOOL_HEADER, "ctl")
                .bearer_auth(self.token.trim());
            match body
                .iter()
                .fold(request, |request, body| request.json(body))
                .send()
                .await
            {
                Ok(response) if response.status().is_success() => return Ok(response),
                Ok(response) => {
                    let status = response.status();
                    let answer = read_json(response).await?;
                    bail!("{}", answer["error"].as_str().unwrap_or(status.as_str()));
                }
                Err(error) if error.is_connect() => {
                    failure = anyhow!(error.without_url()).context(format!("cannot reach {base}"))
                }
                Err(error) => {
                    return Err(
                        anyhow!(error.without_url()).context(format!("{base} did not answer"))
                    );
                }
            }
        }
        Err(failure)
    }
}

async fn read_json(response: Response) -> anyhow::Result<Value> {
    let (server, status) = (response.url().origin(), response.status());
    response.json().await.with_context(|| {
        let server = server.ascii_serialization();
        format!("{server} answered {status}, and not as an admin API")
    })
}
