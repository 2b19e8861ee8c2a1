//! What the user types.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::timeout;

use super::{
    account::{AccountCommand, SignIn},
    report::Report,
};
use crate::{Client, EnterError, Point};

/// Tables arrive just after a view begins.
const TABLE_TIMEOUT: Duration = Duration::from_secs(2);
const USAGES: &[&str] = &[
    "move X Z, or on a 3D map: move X Y Z",
    "path X Z X Z ...",
    "steer DX DZ",
    "stop",
    "enter MAP [PARTY]",
    "call NAME JSON",
    "password NEW",
    "register NAME PASSWORD",
    "export",
    "erase --yes",
    "wait SECONDS",
    "state",
    "stats",
    "table NAME",
    "quit",
];

#[derive(Debug, PartialEq)]
pub(super) enum Command {
    /// With a height, or at the character's own.
    Move(Point, Option<f32>),
    Path(Vec<Point>),
    Steer(Point),
    Stop,
    Enter {
        map: String,
        party: String,
    },
    Call {
        name: String,
        value: Value,
    },
    Account(AccountCommand),
    Wait(Duration),
    State,
    Stats,
    Table(String),
    Quit,
}

/// Why a line is not a command.
#[derive(Debug, thiserror::Error)]
pub(super) enum ParseError {
    #[error("the line is not UTF-8")]
    Encoding,
    #[error("{0:?} is not a command; there are: {known}", known = USAGES.join(", "))]
    Unknown(String),
    #[error("usage: {0}")]
    Usage(&'static str),
    #[error("the value of {0} is not JSON: {1}")]
    Json(String, serde_json::Error),
    #[error("{0:?} is not {1}")]
    Number(String, &'static str),
}

impl Command {
    /// `None` for an empty line or a `#` comment.
    pub fn parse(line: &[u8]) -> Result<Option<Self>, ParseError> {
        let line = str::from_utf8(line).map_err(|_| ParseError::Encoding)?;
        let (verb, rest) = first_word(line);
        if verb.is_empty() || verb.starts_with('#') {
            return Ok(None);
        }
        let usage = USAGES.iter().find(|usage| first_word(usage).0 == verb);
        let usage = usage.ok_or_else(|| ParseError::Unknown(verb.to_owned()))?;
        let words: Vec<&str> = rest.split_whitespace().collect();
        Ok(Some(match (verb, &words[..]) {
            ("move", [x, z]) => Self::Move(point(x, z)?, None),
            ("move", [x, y, z]) => Self::Move(point(x, z)?, Some(number(y)?)),
            ("path", [_, ..]) if words.len().is_multiple_of(2) => {
                let waypoints = words.chunks(2).map(|pair| point(pair[0], pair[1]));
                Self::Path(waypoints.collect::<Result<_, _>>()?)
            }
            ("steer", [dx, dz]) => Self::Steer(point(dx, dz)?),
            ("stop", []) => Self::Stop,
            ("enter", [map, ..]) => Self::Enter {
                map: (*map).to_owned(),
                party: first_word(rest).1.to_owned(),
            },
            ("call", [name, ..]) => Self::Call {
                name: (*name).to_owned(),
                value: match first_word(rest).1 {
                    "" => json!({}),
                    text => serde_json::from_str(text)
                        .map_err(|error| ParseError::Json(name.to_string(), error))?,
                },
            },
            ("password", [_, ..]) => Self::Account(AccountCommand::Password(rest.to_owned())),
            ("register", [account, _, ..]) => Self::Account(AccountCommand::Register {
                account: (*account).to_owned(),
                password: first_word(rest).1.to_owned(),
            }),
            ("export", []) => Self::Account(AccountCommand::Export),
            ("erase", ["--yes"]) => Self::Account(AccountCommand::Erase),
            ("wait", [seconds]) => Self::Wait(
                (seconds.parse().ok())
                    .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
                    .ok_or_else(|| {
                        ParseError::Number(seconds.to_string(), "a number of seconds")
                    })?,
            ),
            ("state", []) => Self::State,
            ("stats", []) => Self::Stats,
            ("table", [name]) => Self::Table((*name).to_owned()),
            ("quit", []) => Self::Quit,
            _ => return Err(ParseError::Usage(usage)),
        }))
    }

    /// Returns what there is to print.
    pub async fn execute(self, client: &Client, sign_in: &mut SignIn<'_>) -> Option<Report> {
        let called = match self {
            Self::Move(destination, height) => {
                if height.is_none() && client.view(|view| view.terrain().mesh().is_some()) {
                    client.await_own_character().await;
                }
                let own = || client.predicted_pose().map_or(0.0, |pose| pose.y);
                client.move_to(destination.with_height(height.unwrap_or_else(own)))
            }
            Self::Path(waypoints) => client.walk(&waypoints),
            Self::Steer(direction) => client.steer(direction),
            Self::Stop => client.stop(),
            Self::Call { name, value } => client.call_json(&name, &value),
            Self::Enter { map, party } => {
                return match client.enter(&map, &party).await {
                    Ok(()) | Err(EnterError::Closed(_)) => None,
                    Err(error) => Some(Report::error(format!("cannot enter {map}: {error}"))),
                };
            }
            Self::Account(command) => return Some(sign_in.execute(command, client).await),
            Self::Wait(duration) => {
                let _ = timeout(duration, client.closed()).await;
                return None;
            }
            Self::State => {
                client.await_own_character().await;
                let state = client.view(|view| view.to_json());
                return Some(state.map_or_else(Report::error, Report::State));
            }
            Self::Stats => return Some(Report::stats(client.stats())),
            Self::Table(name) => return Some(table(client, name).await),
            Self::Quit => {
                // A veto is printed as an event, and the end of the connection by the caller.
                let _ = client.log_out().await;
                return None;
            }
        };
        called.err().map(Report::error)
    }
}

async fn table(client: &Client, name: String) -> Report {
    let mut found = None;
    let arrived = client.wait_until(|view| {
        found = view.tables().to_json(&name);
        found.is_some()
    });
    let _ = timeout(TABLE_TIMEOUT, arrived).await;
    match found {
        Some(rows) => rows.map_or_else(Report::error, |rows| Report::Table { name, rows }),
        None => Report::error(format!("this world sends no table named {name:?}")),
    }
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim_start())
}

fn point(x: &str, z: &str) -> Result<Point, ParseError> {
    Ok(Point::new(number(x)?, number(z)?))
}

fn number(word: &str) -> Result<f32, ParseError> {
    let number = word.parse().ok().filter(|number: &f32| number.is_finite());
    number.ok_or_else(|| ParseError::Number(word.to_owned(), "a finite number"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spacing_does_not_matter_except_inside_json() {
        let parse = |line: &str| Command::parse(line.as_bytes()).unwrap();
        let path = Command::Path(vec![Point::new(1.0, 2.0), Point::new(3.5, -4.0)]);
        assert_eq!(parse("  path 1 2\t3.5 -4 \r"), Some(path));
        let (name, value) = ("Say".into(), json!({"text": "a  b"}));
        let call = Command::Call { name, value };
        assert_eq!(parse(r#"call  Say {"text": "a  b"}"#), Some(call));
        assert_eq!((parse(" "), parse("# move")), (None, None));
    }

    #[test]
    fn a_bad_line_is_explained() {
        for (line, explanation) in [
            (&b"fly 1 2"[..], "\"fly\" is not a command"),
            (b"move 1", "usage: move X Z"),
            (b"path 1 2 3", "usage: path X Z"),
            (b"move NaN 1", "\"NaN\" is not a finite number"),
            (b"wait -1", "\"-1\" is not a number of seconds"),
            (b"wait 1e99", "not a number of seconds"),
            (b"call Say {", "is not JSON"),
            (b"\xff", "not UTF-8"),
        ] {
            let error = Command::parse(line).unwrap_err().to_string();
            assert!(error.contains(explanation), "{error}");
        }
    }
}
