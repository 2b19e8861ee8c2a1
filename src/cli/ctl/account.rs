//! `ctl account`

use anyhow::ensure;
use clap::{Args, Subcommand};
use serde::Serialize;
use serde_json::json;

use super::admin::{Admin, Request, get, post};
use crate::cli::output;

const ACCOUNT: &str = "account name guest external_id roles ban character_names";

#[derive(Args, Serialize)]
pub(super) struct Who {
    /// A character's name or an account's
    name: String,
    /// Which of the two it is, or that it is an account's id here or at the studio's own service
    #[arg(long, value_parser = ["character", "account", "id", "external"])]
    kind: Option<String>,
}

impl Who {
    pub fn query(self, request: Request) -> Request {
        (request.query("name", Some(self.name))).query("kind", self.kind)
    }
}

#[derive(Args)]
pub(super) struct RoleChange {
    #[command(flatten)]
    who: Who,
    /// Such as gm
    role: String,
}

#[derive(Subcommand)]
pub(super) enum Action {
    /// Show an account, its roles and its characters' names
    Show(Who),
    /// Print all that is stored of an account, as JSON
    Export(Who),
    /// Delete an account and all that is its own, for good
    Erase {
        #[command(flatten)]
        who: Who,
        /// Confirm it
        #[arg(long)]
        yes: bool,
    },
    /// Make a code with which the player sets a new password, once
    Reset(Who),
    /// Give an account a role, which gameplay reads; the player has to log in again
    AddRole(RoleChange),
    /// Take a role away; the player has to log in again
    RemoveRole(RoleChange),
}

pub(super) async fn run(admin: &Admin, action: Action) -> anyhow::Result<()> {
    let (request, columns) = match action {
        Action::Show(who) => (who.query(get(&["account"])), ACCOUNT),
        Action::Export(who) => {
            let export = &admin.ask(&who.query(get(&["account", "export"]))).await?[0];
            return output::either(admin.json, export, format_args!("{export:#}"));
        }
        Action::Erase { who, yes } => {
            ensure!(
                yes,
                "this deletes the account and all its characters for good: add --yes"
            );
            (
                post(&["account", "erase"]).json(json!(who)),
                "account repeated",
            )
        }
        Action::Reset(who) => (
            post(&["account", "reset"]).json(json!(who)),
            "account name code expires_in_seconds",
        ),
        Action::AddRole(change) => (set_role(change, true), ACCOUNT),
        Action::RemoveRole(change) => (set_role(change, false), ACCOUNT),
    };
    admin.print(&admin.ask(&request).await?, columns)
}

fn set_role(RoleChange { who, role }: RoleChange, enabled: bool) -> Request {
    let body = json!({ "name": who.name, "kind": who.kind, "role": role, "enabled": enabled });
    post(&["account", "role"]).json(body)
}
