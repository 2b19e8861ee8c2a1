//! The latest worlds that went to another space, and why, for operators.

use std::{cmp::Reverse, collections::VecDeque};

use evershard_cluster::{calls::Caller, directory::DirectoryError, node::Node};
use evershard_protocol::proto::{
    fleet::{ListMoves, Move, Moves},
    node::Role,
    store::WorldRow,
};
use futures_util::future::join_all;
use parking_lot::Mutex;
use tracing::info;

use super::spaces::REPORT_TIMEOUT;

const MAX_MOVES: usize = 200;

#[derive(Clone, Copy)]
pub enum MoveCause {
    Operator,
    Drain,
    Shrink,
    /// The utilisation of the two spaces, and the world's part of the first's.
    Rebalance {
        from: f64,
        to: f64,
        world: f64,
    },
    /// With the label that `appmgr_takeovers` gives it.
    Takeover(&'static str),
}

impl MoveCause {
    fn describe(self) -> (&'static str, String) {
        match self {
            Self::Operator => ("operator", "an operator asked for it".into()),
            Self::Drain => ("drain", "its space was being emptied".into()),
            Self::Shrink => ("shrink", "the fleet no longer needed its space".into()),
            Self::Rebalance { from, to, world } => {
                let [from, to, world] = [from, to, world].map(|share| share * 100.0);
                let why = format!(
                    "its space was {from:.0}% busy and the other {to:.0}%; it took {world:.1}%"
                );
                ("rebalance", why)
            }
            Self::Takeover(label) => {
                let why = match label {
                    "declined" => "its space took no worlds".into(),
                    "hung" => "its tick did not end".into(),
                    "failed_load" => "its space failed to load it".into(),
                    state => format!("its space was {state}"),
                };
                ("takeover", why)
            }
        }
    }
}

pub struct MoveLog {
    node: Node,
    caller: Caller,
    /// Newest first.
    moves: Mutex<VecDeque<Move>>,
}

impl MoveLog {
    pub fn new(node: &Node, caller: &Caller) -> Self {
        Self {
            node: node.clone(),
            caller: caller.with_timeout(REPORT_TIMEOUT),
            moves: Mutex::default(),
        }
    }

    /// `row` is as it was before the move.
    pub fn note(&self, row: &WorldRow, to: u64, cause: MoveCause) {
        let ((cause, why), from) = (cause.describe(), row.space);
        info!(world = row.id, from, to, cause, why, "moved a world");
        let mut log = self.moves.lock();
        log.truncate(MAX_MOVES - 1);
        log.push_front(Move {
            at: self.node.cluster_time().as_millis() as u64,
            world: row.id,
            name: match (row.actor(), row.region()) {
                (Some(actor), _) => actor.to_string(),
                (_, Some(region)) => format!("{} {region}", row.map),
                _ => row.map.clone(),
            },
            players: row.held,
            from,
            to,
            cause: cause.into(),
            why,
        });
    }

    pub fn own(&self) -> Moves {
        let moves = self.moves.lock().iter().cloned().collect();
        Moves { moves }
    }

    /// Those of every appmgr that answers, newest first.
    pub async fn all(&self) -> Result<Vec<Move>, DirectoryError> {
        let appmgrs = self.node.directory.leases(Role::Appmgr).await?;
        let calls = (appmgrs.iter()).map(|it| self.caller.call_at(&it.address, &ListMoves {}));
        let answers = join_all(calls).await.into_iter().flatten();
        let mut moves: Vec<_> = answers.flat_map(|it| it.moves).collect();
        moves.sort_by_key(|it| Reverse(it.at));
        moves.truncate(MAX_MOVES);
        Ok(moves)
    }
}
