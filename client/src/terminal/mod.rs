//! A client that reads a command a line and prints what happens, as text or as JSON.
//!
//! | line | meaning |
//! |---|---|
//! | `move X Z` | Walk there; the server finds the route. |
//! | `path X Z X Z ...` | Walk these waypoints; the server checks them. |
//! | `steer DX DZ`, `stop` | Move in a direction; stand. |
//! | `enter MAP [PARTY]` | Go to a map, and wait until there. |
//! | `call NAME JSON` | Send any RPC of the schema. |
//! | `password NEW`, `register NAME PASSWORD` | Change the account's password; make a guest's account a named one. |
//! | `export`, `erase --yes` | Print all that is stored of the account; delete it. |
//! | `wait SECONDS`, `state`, `stats`, `quit` | Pause; print the view; print the connection's statistics; log out. |
//!
//! ```no_run
//! use evershard_client::{Account, Connector, terminal};
//!
//! # async fn script(connector: Connector) -> Result<(), terminal::Error> {
//! let options = terminal::Options::new(Account::guest()).json(true);
//! let script = "move 12.5 9.5\nwait 2\nstate\n";
//! terminal::run(&connector, options, script.as_bytes(), tokio::io::stdout()).await
//! # }
//! ```

mod account;
mod command;
mod report;

use std::{io, pin::pin, sync::Arc};

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncWrite, AsyncWriteExt};

use self::{account::SignIn, command::Command, report::Report};
use crate::{
    Account, Client, Closed, Connector, Event, LogOutError, LoginError, Schema,
    printable::printable,
};

/// Who plays, and how the output looks.
#[derive(Clone, Debug)]
pub struct Options {
    account: Account,
    character: Option<String>,
    json: bool,
}

impl Options {
    /// Plays on `account`, with readable text as output.
    pub fn new(account: Account) -> Self {
        Self {
            account,
            character: None,
            json: false,
        }
    }

    /// The character to play, as for [`Connector::play`].
    pub fn character(self, character: Option<String>) -> Self {
        Self { character, ..self }
    }

    /// Whether to print one JSON value a line.
    pub fn json(self, json: bool) -> Self {
        Self { json, ..self }
    }
}

/// Why the terminal client did not end in a logout. Its text is safe to print.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It never entered a world.
    #[error("{}", printable(&.0.to_string()))]
    Login(LoginError),
    /// The connection ended.
    #[error("{}", printable(&.0.to_string()))]
    Closed(Closed),
    /// The input has ended, and the game vetoed the logout. The client has hung up instead.
    #[error("cannot log out: {}", printable(.0))]
    Vetoed(String),
    /// The input could not be read.
    #[error("cannot read the input: {0}")]
    Input(io::Error),
    /// The output could not be written.
    #[error("cannot write the output: {0}")]
    Output(io::Error),
}

/// Enters the world, executes `input`, and logs out at `quit` or the end of the input.
pub async fn run(
    connector: &Connector,
    options: Options,
    input: impl AsyncBufRead,
    output: impl AsyncWrite,
) -> Result<(), Error> {
    let mut printer = Printer {
        output: pin!(output),
        json: options.json,
        schemas: Default::default(),
    };
    let playing = connector.play(options.account.clone(), options.character.as_deref());
    let client = match playing.await {
        Ok(client) => client,
        Err(error) => {
            // Otherwise the caller's message would say the same thing twice.
            if options.json {
                printer.print(Report::error(&error)).await?;
            }
            return Err(Error::Login(error));
        }
    };
    let sign_in = SignIn::new(connector, options.account, &client);
    let executed = execute_lines(&client, sign_in, input, &mut printer).await;
    let logged_out = printer.print_during(&client, client.log_out()).await?;
    printer.print_pending(&client).await?;
    let ending = match logged_out {
        Ok(()) => Ok(()),
        Err(LogOutError::Closed(closed)) => Err(Error::Closed(closed)),
        Err(LogOutError::Vetoed(reason)) => return Err(Error::Vetoed(reason)),
    };
    printer.print(Report::closed(client.closed().await)).await?;
    executed.and(ending)
}

/// Returns at the end of the input, or when the connection has ended, as it does at `quit`.
async fn execute_lines(
    client: &Client,
    mut sign_in: SignIn<'_>,
    input: impl AsyncBufRead,
    printer: &mut Printer<impl AsyncWrite + Unpin>,
) -> Result<(), Error> {
    let input = pin!(input);
    let mut lines = input.split(b'\n');
    loop {
        let next = async {
            tokio::select! {
                biased;
                _ = client.closed() => Ok(None),
                line = lines.next_segment() => line.map_err(Error::Input),
            }
        };
        let Some(line) = printer.print_during(client, next).await?? else {
            return Ok(());
        };
        let report = match Command::parse(&line) {
            Ok(None) => None,
            Ok(Some(command)) => {
                printer
                    .print_during(client, command.execute(client, &mut sign_in))
                    .await?
            }
            Err(error) => Some(Report::error(error)),
        };
        if let Some(report) = report {
            printer.print_pending(client).await?;
            printer.print(report).await?;
        }
        // A script's lines are always ready, and the connection has to be served too.
        tokio::task::yield_now().await;
    }
}

struct Printer<W> {
    output: W,
    json: bool,
    /// The latest, then the one before: an RPC may be printed after its world was left.
    schemas: [Arc<Schema>; 2],
}

impl<W: AsyncWrite + Unpin> Printer<W> {
    /// Prints events as they come, until `work` is done.
    async fn print_during<T>(
        &mut self,
        client: &Client,
        work: impl Future<Output = T>,
    ) -> Result<T, Error> {
        let mut work = pin!(work);
        self.print_pending(client).await?;
        loop {
            tokio::select! {
                biased;
                done = &mut work => return Ok(done),
                Some(event) = client.next_event() => self.print_event(client, event).await?,
            }
        }
    }

    async fn print_pending(&mut self, client: &Client) -> Result<(), Error> {
        while let Some(event) = client.try_event() {
            self.print_event(client, event).await?;
        }
        Ok(())
    }

    async fn print_event(&mut self, client: &Client, event: Event) -> Result<(), Error> {
        let schema = client.view(|view| view.schema().clone());
        if !Arc::ptr_eq(&schema, &self.schemas[0]) {
            self.schemas = [schema, self.schemas[0].clone()];
        }
        match Report::of(event, &self.schemas) {
            Some(report) => self.print(report).await,
            None => Ok(()),
        }
    }

    async fn print(&mut self, report: Report) -> Result<(), Error> {
        let line = match self.json {
            true => report.to_json() + "\n",
            false => report.to_text() + "\n",
        };
        let written = self.output.write_all(line.as_bytes()).await;
        written.map_err(Error::Output)?;
        self.output.flush().await.map_err(Error::Output)
    }
}
