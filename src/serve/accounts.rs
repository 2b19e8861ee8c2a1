//! The flags that say where accounts are kept, for `login` and `dev`.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use clap::Args;
use evershard_gateway::login::{HttpAccounts, Settings};

use super::seconds;

#[derive(Args)]
pub(super) struct AccountFlags {
    /// The studio's own service, which checks passwords in place of the store
    #[arg(long, value_name = "URL")]
    accounts_url: Option<String>,
    /// A bearer token for that service
    #[arg(long, value_name = "TOKEN")]
    accounts_token: Option<String>,
    /// How long that service has to answer
    #[arg(long, default_value = "5", value_parser = seconds, value_name = "SECONDS")]
    accounts_timeout: Duration,
    /// Whether anyone may play without an account [default: true, unless --accounts-url is given]
    #[arg(long, value_name = "BOOL")]
    guests: Option<bool>,
}

impl AccountFlags {
    pub fn apply(self, settings: Settings) -> anyhow::Result<Settings> {
        let service = (self.accounts_url)
            .map(|url| HttpAccounts::new(&url, self.accounts_token, self.accounts_timeout));
        let service = service.transpose().context("--accounts-url")?;
        Ok(Settings {
            guests: self.guests.unwrap_or(service.is_none()),
            account_service: service.map(|service| Arc::new(service) as _),
            ..settings
        })
    }
}
