//! Signing in, and what an account can then ask of a login gateway.

use std::sync::Arc;

use evershard_client::{Account, CharacterId, Client, Connector, GuestKey, Login};
use tokio::task::spawn_blocking;

use crate::{
    failure::{Failure, Result},
    requests::Answer,
    types::{Options, Status},
};

#[derive(Clone)]
pub enum Credentials {
    Named(String, String),
    Register(String, String),
    Guest(Option<GuestKey>),
    Token(String),
    Reset(String, String),
}

/// What needs an account to be signed in.
pub enum Request {
    ChangePassword {
        current: String,
        password: String,
        playing: Option<Arc<Client>>,
    },
    Upgrade(Credentials),
    Export,
    Erase(String),
    Characters,
    Create(String, Vec<u8>),
    Delete(CharacterId),
    Select(CharacterId),
}

pub struct Accounts {
    urls: String,
    options: Options,
    connector: Option<Connector>,
    /// Kept because a gateway hangs up on an idle login, after which it has to be made again.
    credentials: Option<Credentials>,
    /// Taken out while it is in use, so that a cancelled request leaves no half-read reply.
    login: Option<Login>,
}

impl Accounts {
    pub fn new(urls: &str, options: Options) -> Self {
        Self {
            urls: urls.to_owned(),
            options,
            connector: None,
            credentials: None,
            login: None,
        }
    }

    pub async fn play(
        &mut self,
        credentials: Credentials,
        character: Option<&str>,
        creation: Vec<u8>,
    ) -> Result<Answer> {
        (self.credentials, self.login) = (None, None);
        let account = match credentials.clone() {
            Credentials::Named(name, password) => Account::named(name, password),
            Credentials::Register(name, password) => {
                Account::named(name, password).register_if_missing()
            }
            Credentials::Guest(key) => key.map_or_else(Account::guest, Account::returning_guest),
            Credentials::Token(jwt) => Account::token(jwt),
            Credentials::Reset(..) => {
                return Err(wrong_kind("a reset code is for signing in only"));
            }
        };
        let connector = self.connector().await?;
        let client = (connector.play(account.with_creation(creation), character)).await?;
        self.credentials = Some(match credentials {
            Credentials::Register(name, password) => Credentials::Named(name, password),
            Credentials::Guest(None) => Credentials::Guest(client.guest_key().cloned()),
            same => same,
        });
        Ok(Answer {
            text: self.guest_key(),
            client: Some(client),
            ..Answer::default()
        })
    }

    pub async fn sign_in(&mut self, credentials: Credentials) -> Result<Answer> {
        (self.credentials, self.login) = (None, None);
        let (login, credentials) = self.log_in(credentials).await?;
        self.credentials = Some(credentials);
        let answer = Answer {
            id: login.account().map_or(0, |account| account.0),
            name: login.account_name().unwrap_or_default().to_owned(),
            text: self.guest_key(),
            ..Answer::default()
        };
        self.login = Some(login);
        Ok(answer)
    }

    pub async fn ask(&mut self, request: Request) -> Result<Answer> {
        let signed_out = || Failure::new(Status::WrongState, "no account is signed in");
        let credentials = self.credentials.clone().ok_or_else(signed_out)?;
        if let Some(login) = self.login.take() {
            match self.ask_on(login, &request).await {
                Err(failure) if failure.status == Status::Closed => {}
                result => return result,
            }
        }
        let (login, _) = self.log_in(credentials).await?;
        self.ask_on(login, &request).await
    }

    async fn connector(&mut self) -> Result<Connector> {
        if let Some(connector) = &self.connector {
            return Ok(connector.clone());
        }
        // On another thread, since for HTTPS it reads the system's authorities from disk.
        let urls = self.urls.clone();
        let made = spawn_blocking(move || Connector::new(&urls)).await;
        let mut connector = (made.map_err(|error| Failure::new(Status::Internal, error))?)
            .map_err(|error| Failure::new(Status::BadArgument, error))?
            .with_resume(!self.options.no_resume)
            .with_prediction(!self.options.no_prediction);
        if self.options.event_capacity > 0 {
            connector = connector.with_event_capacity(self.options.event_capacity as usize);
        }
        Ok(self.connector.insert(connector).clone())
    }

    /// Also returns what signs the account in from now on.
    async fn log_in(&mut self, credentials: Credentials) -> Result<(Login, Credentials)> {
        let mut login = self.connector().await?.log_in().await?;
        match &credentials {
            Credentials::Named(name, password) => login.sign_in(name, password).await?,
            Credentials::Register(name, password) => login.register(name, password).await?,
            Credentials::Guest(Some(key)) => login.returning_guest(key).await?,
            Credentials::Guest(None) => {
                let key = login.guest().await?;
                return Ok((login, Credentials::Guest(Some(key))));
            }
            Credentials::Token(jwt) => login.sign_in_with_token(jwt).await?,
            Credentials::Reset(code, password) => login.reset_password(code, password).await?,
        }
        let credentials = match credentials {
            Credentials::Register(_, password) | Credentials::Reset(_, password) => {
                let name = login.account_name().unwrap_or_default();
                Credentials::Named(name.to_owned(), password)
            }
            same => same,
        };
        Ok((login, credentials))
    }

    async fn ask_on(&mut self, mut login: Login, request: &Request) -> Result<Answer> {
        let result = self.perform(&mut login, request).await;
        let is_over = match &result {
            Ok(_) => matches!(request, Request::Erase(_) | Request::Select(_)),
            Err(failure) => failure.status == Status::Closed,
        };
        self.login = (!is_over).then_some(login);
        result
    }

    async fn perform(&mut self, login: &mut Login, request: &Request) -> Result<Answer> {
        let mut answer = Answer::default();
        match request {
            Request::ChangePassword {
                current,
                password,
                playing,
            } => {
                (login.change_password(current, password, playing.as_deref())).await?;
                if let Some(Credentials::Named(_, kept)) = &mut self.credentials {
                    kept.clone_from(password);
                }
            }
            Request::Upgrade(to) => self.credentials = Some(upgrade(login, to.clone()).await?),
            Request::Export => answer.text = login.export_account().await?,
            Request::Erase(password) => {
                login.erase_account(password).await?;
                self.credentials = None;
            }
            Request::Characters => answer.characters = login.characters().await?,
            Request::Create(name, creation) => {
                answer.characters = vec![login.create_character(name, creation).await?];
            }
            Request::Delete(id) => login.delete_character(*id).await?,
            Request::Select(id) => {
                let pass = login.select(*id).await?;
                answer.client = Some(self.connector().await?.enter(pass).await?);
            }
        }
        Ok(answer)
    }

    fn guest_key(&self) -> String {
        match &self.credentials {
            Some(Credentials::Guest(Some(key))) => hex::encode(&key.0),
            _ => String::new(),
        }
    }
}

async fn upgrade(login: &mut Login, to: Credentials) -> Result<Credentials> {
    match to {
        Credentials::Named(name, password) | Credentials::Register(name, password) => {
            login.upgrade(&name, &password).await?;
            Ok(Credentials::Named(name, password))
        }
        Credentials::Token(jwt) => {
            login.upgrade_with_token(&jwt).await?;
            Ok(Credentials::Token(jwt))
        }
        _ => Err(wrong_kind(
            "a guest is upgraded to a name and a password, or to a token",
        )),
    }
}

fn wrong_kind(message: &str) -> Failure {
    Failure::new(Status::BadArgument, message)
}
