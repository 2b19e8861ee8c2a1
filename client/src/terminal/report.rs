//! What the user reads.

use std::sync::Arc;

use evershard_protocol::wire::short_name;
use serde::Serialize;
use serde_json::Value;

use crate::{
    CallOutcome, Closed, Event, LogOutError, NetId, ProblemKind, Schema, Stats, WorldEvent,
    WorldId, printable::printable,
};

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub(super) enum Report {
    Entered {
        world: WorldId,
        map: String,
    },
    Rpc {
        name: String,
        value: Value,
        #[serde(skip_serializing_if = "Option::is_none")]
        entity: Option<NetId>,
    },
    /// What `View::to_json` gives.
    State(Value),
    Stats {
        round_trip_ms: f64,
        loss: f64,
        bytes_sent: u64,
        bytes_received: u64,
        state_packets: u64,
    },
    Table {
        name: String,
        rows: Vec<Value>,
    },
    Waiting {
        message: String,
    },
    Announcement {
        text: String,
    },
    PasswordChanged,
    Registered {
        account: String,
    },
    Exported {
        data: Value,
    },
    Erased,
    Resuming,
    Resumed,
    HostChanged {
        url: String,
    },
    Error {
        message: String,
    },
    Closed {
        reason: String,
        message: String,
    },
}

impl Report {
    /// `None` for events that are not printed, and for the close, which has to come last of all.
    pub fn of(event: Event, schemas: &[Arc<Schema>]) -> Option<Self> {
        Some(match event {
            Event::World(WorldEvent::Entered { world, map }) => Self::Entered { world, map },
            Event::World(WorldEvent::Rpc {
                name,
                payload,
                entity,
                ..
            }) => Self::rpc(&name, &payload, entity, schemas),
            Event::World(WorldEvent::Outcome { name, outcome, .. }) => {
                return Self::outcome(&name, outcome, schemas);
            }
            Event::World(WorldEvent::Problem(problem)) => match problem.kind() {
                ProblemKind::Logout => Self::error(LogOutError::Vetoed(problem.message)),
                _ => Self::error(problem.message),
            },
            Event::Waiting { message } => Self::Waiting { message },
            Event::Announcement { text } => Self::Announcement { text },
            Event::Resuming => Self::Resuming,
            Event::Resumed => Self::Resumed,
            Event::HostChanged { url } => Self::HostChanged { url },
            Event::Dropped { count } => {
                Self::error(format!("{count} events came too fast to be printed"))
            }
            Event::World(_) | Event::Closed(_) => return None,
        })
    }

    pub fn error(message: impl ToString) -> Self {
        let message = message.to_string();
        Self::Error { message }
    }

    pub fn closed(closed: Closed) -> Self {
        let reason = closed.reason.as_str_name();
        Self::Closed {
            reason: reason.trim_start_matches("CLOSE_REASON_").to_lowercase(),
            message: closed.message,
        }
    }

    pub fn stats(stats: Stats) -> Self {
        Self::Stats {
            round_trip_ms: stats.round_trip.as_micros() as f64 / 1000.0,
            loss: stats.loss(),
            bytes_sent: stats.bytes_sent,
            bytes_received: stats.bytes_received,
            state_packets: stats.state_packets,
        }
    }

    pub fn to_json(&self) -> String {
        printable(&serde_json::to_string(self).expect("every report is an object"))
    }

    pub fn to_text(&self) -> String {
        printable(&match self {
            Self::Entered { world, map } => format!("entered {map} (world {world})"),
            Self::Rpc {
                name,
                value,
                entity,
            } => match entity {
                Some(entity) => format!("{name} from {entity}: {value}"),
                None => format!("{name}: {value}"),
            },
            Self::State(state) => return state_text(state),
            Self::Stats {
                round_trip_ms,
                loss,
                bytes_sent,
                bytes_received,
                state_packets,
            } => format!(
                "round trip {round_trip_ms:.1} ms, loss {:.1}%, {bytes_sent} bytes sent, \
                 {bytes_received} received, {state_packets} state packets",
                loss * 100.0
            ),
            Self::Table { name, rows } => {
                let lines = rows
                    .iter()
                    .map(|row| format!("\n  {}", printable(&row.to_string())));
                return printable(name) + &String::from_iter(lines);
            }
            Self::Waiting { message } => format!("waiting: {message}"),
            Self::Announcement { text } => format!("announcement: {text}"),
            Self::PasswordChanged => "the password is changed".into(),
            Self::Registered { account } => format!("this is now the account {account}"),
            Self::Exported { data } => data.to_string(),
            Self::Erased => "the account is erased".into(),
            Self::Resuming => "the connection is down; resuming".into(),
            Self::Resumed => "resumed".into(),
            Self::HostChanged { url } => format!("the host is now at {url}"),
            Self::Error { message } => format!("error: {message}"),
            Self::Closed { reason, message } => match message.as_str() {
                "" => format!("closed ({reason})"),
                message => format!("closed ({reason}): {message}"),
            },
        })
    }

    fn rpc(name: &str, payload: &[u8], entity: Option<NetId>, schemas: &[Arc<Schema>]) -> Self {
        let mut values = schemas.iter().map(|schema| schema.to_json(name, payload));
        let name = short_name(name).to_owned();
        match values.find_map(Result::ok) {
            Some(value) => Self::Rpc {
                name,
                value,
                entity,
            },
            None => Self::error(format!("a {name} does not fit the world's schema")),
        }
    }

    fn outcome(name: &str, outcome: CallOutcome, schemas: &[Arc<Schema>]) -> Option<Self> {
        let called = short_name(name);
        Some(match outcome {
            CallOutcome::Replied(payload) => {
                let reply = schemas.iter().find_map(|schema| schema.reply_name(name))?;
                Self::rpc(reply, &payload, None, schemas)
            }
            CallOutcome::Refused(reason) => Self::error(format!("{called} was refused: {reason}")),
            CallOutcome::Unknown => Self::error(format!(
                "{called} may or may not have been applied: its world or the connection was lost"
            )),
            _ => return None,
        })
    }
}

/// A heading, then a line an entity.
fn state_text(state: &Value) -> String {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let (map, world, tick) = (text(&state["map"]), text(&state["world"]), &state["tick"]);
    let mut lines = vec![printable(&format!("{map} (world {world}) at tick {tick}"))];
    for entity in state["entities"].as_array().into_iter().flatten() {
        let is_me = entity["id"] == state["me"];
        let mark = if is_me { '*' } else { ' ' };
        let mut line = format!("{mark} {}", text(&entity["id"]));
        for (name, value) in entity["components"].as_object().into_iter().flatten() {
            line += &format!("  {name}{value}");
        }
        lines.push(printable(&line));
    }
    lines.join("\n")
}
