//! The lines that change or show the account. Each signs in anew, while the character plays on.

use evershard_protocol::proto::login::{Credentials, Guest, request::Kind};

use super::report::Report;
use crate::{Account, Client, Connector, LoginError};

#[derive(Debug, PartialEq)]
pub(super) enum AccountCommand {
    Password(String),
    Register { account: String, password: String },
    Export,
    Erase,
}

/// How the player signs in again.
pub(super) struct SignIn<'a> {
    connector: &'a Connector,
    request: Kind,
}

impl<'a> SignIn<'a> {
    pub fn new(connector: &'a Connector, account: Account, client: &Client) -> Self {
        let request = match (account.first_request, client.guest_key()) {
            (_, Some(key)) => Kind::Guest(Guest { key: key.0.clone() }),
            (Kind::Register(credentials), _) => Kind::SignIn(credentials),
            (request, _) => request,
        };
        Self { connector, request }
    }

    pub async fn execute(&mut self, command: AccountCommand, client: &Client) -> Report {
        if let (AccountCommand::Password(_), Kind::Guest(_)) = (&command, &self.request) {
            return Report::error("a guest has no password; to get one: register NAME PASSWORD");
        }
        (self.attempt(command, client).await).unwrap_or_else(Report::error)
    }

    async fn attempt(
        &mut self,
        command: AccountCommand,
        client: &Client,
    ) -> Result<Report, LoginError> {
        let mut login = self.connector.log_in().await?;
        login.ask(self.request.clone()).await?;
        let current = match &self.request {
            Kind::SignIn(credentials) => credentials.password.clone(),
            _ => String::new(),
        };
        Ok(match command {
            AccountCommand::Password(new) => {
                login.change_password(&current, &new, Some(client)).await?;
                if let Kind::SignIn(credentials) = &mut self.request {
                    credentials.password = new;
                }
                Report::PasswordChanged
            }
            AccountCommand::Register { account, password } => {
                login.upgrade(&account, &password).await?;
                let report = Report::Registered {
                    account: account.clone(),
                };
                self.request = Kind::SignIn(Credentials { account, password });
                report
            }
            AccountCommand::Export => match login.export_account().await?.parse() {
                Ok(data) => Report::Exported { data },
                Err(error) => Report::error(format!("the export is not JSON: {error}")),
            },
            AccountCommand::Erase => {
                // Or it would be kicked, and that would count as a failure.
                if let Err(error) = client.log_out().await {
                    return Ok(Report::error(error.to_string()));
                }
                login.erase_account(&current).await?;
                Report::Erased
            }
        })
    }
}
