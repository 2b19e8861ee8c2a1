//! `ctl operator`

use clap::Subcommand;
use reqwest::Method;
use serde_json::json;

use super::admin::{Request, get, post};

const OPERATORS: &str = "name read_only added_at";

#[derive(Subcommand)]
pub(super) enum Action {
    /// List the named operators
    List,
    /// Make an operator's token, which is shown only now
    Add {
        name: String,
        /// The token may look, and change nothing
        #[arg(long)]
        read_only: bool,
    },
    /// Remove an operator, whose token stops working at once
    Remove { name: String },
}

/// The request, and the columns of its answer.
pub(super) fn request(action: Action) -> (Request, &'static str) {
    match action {
        Action::List => (get(&["operators"]), OPERATORS),
        Action::Add { name, read_only } => {
            let body = json!({ "name": name, "read_only": read_only });
            (post(&["operators"]).json(body), "name read_only token")
        }
        Action::Remove { name } => (
            Request::new(Method::DELETE, &["operators", &name]),
            OPERATORS,
        ),
    }
}
