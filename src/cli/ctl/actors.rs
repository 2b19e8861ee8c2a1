//! `ctl actor` and `ctl dead-letters`

use clap::Subcommand;
use serde_json::json;

use super::admin::{Admin, Request, cell, get, post};
use crate::cli::output;

pub(super) const DEAD_LETTERS: &str = "id letter from to problem";

#[derive(Subcommand)]
pub(super) enum DeadLetters {
    /// List up to 100 of them, oldest first
    List {
        /// The last id of the page before
        #[arg(long, value_name = "ID")]
        after: Option<String>,
    },
    /// Put one in its reader's mailbox again
    Retry { id: String },
    /// Send one back to its sender
    Return { id: String },
    /// Delete one, and whatever it carries
    Discard { id: String },
}

impl DeadLetters {
    pub fn request(self) -> Request {
        let (id, action) = match self {
            Self::List { after } => return get(&["dead-letters"]).query("after", after),
            Self::Retry { id } => (id, "retry"),
            Self::Return { id } => (id, "return"),
            Self::Discard { id } => (id, "discard"),
        };
        post(&["dead-letters", &id]).json(json!({ "action": action }))
    }
}

pub(super) async fn show(admin: &Admin, kind: String, key: String) -> anyhow::Result<()> {
    let request = (get(&["actor"]).query("kind", Some(kind))).query("key", Some(key));
    let answer = admin.ask(&request).await?;
    if admin.json {
        return output::line(answer);
    }
    let shown = answer[0]["state"].as_object().into_iter().flatten();
    let shown = shown.map(|(name, value)| vec![name.clone(), cell(value)]);
    let omitted = answer[0]["omitted"].as_array().into_iter().flatten();
    let omitted = omitted.map(|name| vec![cell(name), "(too large to show)".into()]);
    output::table(&["state", "value"], shown.chain(omitted))
}
