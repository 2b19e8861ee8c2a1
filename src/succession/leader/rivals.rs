//! Finding out whether another peer has begun to host, and which of the two goes on.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use tokio::time::{Instant, sleep};
use tracing::{info, warn};

use super::Leader;
use crate::succession::{
    caller::{ASK_TIMEOUT, Answer, SEARCH_TIMEOUT},
    messages::{Ask, Peer, Role, Status},
};

const SUSPECT_POLL: Duration = Duration::from_millis(100);
const SEARCH_INTERVAL: Duration = Duration::from_secs(1);
/// A status has to fit in a frame.
const MAX_LISTED_ACCOUNTS: usize = 4096;

impl Leader {
    /// A host that was itself frozen or cut off finds all its successors late. So it asks them
    /// before it confirms anything without them.
    pub(super) async fn check_suspects(self: Arc<Self>) {
        let is_hosting = || self.state.lock().last_roster.is_none();
        while is_hosting() {
            let suspects = self.state.lock().ranks.suspects(Instant::now());
            let asked = Instant::now();
            self.ask(&suspects, ASK_TIMEOUT).await;
            // Otherwise this process has stood still, and they have had no chance to answer.
            if asked.elapsed() < 2 * ASK_TIMEOUT && is_hosting() {
                for peer in suspects {
                    self.change(|state, now| state.ranks.unrank_if_late(now, peer.id));
                }
            }
            sleep(SUSPECT_POLL).await;
        }
    }

    pub(super) async fn search_for_rivals(self: Arc<Self>) {
        loop {
            sleep(SEARCH_INTERVAL).await;
            let missing = self.state.lock().ranks.missing();
            self.ask(&missing, SEARCH_TIMEOUT).await;
        }
    }

    async fn ask(&self, peers: &[Peer], time_limit: Duration) {
        if peers.is_empty() {
            return;
        }
        let ask = Ask {
            secret: self.shared.secret.clone(),
            status: Some(self.status()),
        };
        for (peer, answer) in self.port.caller.ask_all(peers, &ask, time_limit).await {
            match answer {
                Answer::Status(status) => self.handle_status(*status),
                Answer::Dead => self.change(|state, _| state.ranks.forget(peer.id)),
                Answer::Silent => {}
            }
        }
    }

    pub(super) fn status(&self) -> Status {
        let (state, mut accounts) = (self.state.lock(), self.players.accounts());
        accounts.truncate(MAX_LISTED_ACCOUNTS);
        let role = match state.last_roster {
            Some(_) => Role::Idle,
            None => Role::Hosting,
        };
        Status {
            id: self.port.id,
            role: role.into(),
            roster: state.told.clone(),
            copy: None,
            accounts,
        }
    }

    /// Of two hosts, only the one with the lower term decides, so they never both stop. It stops,
    /// unless it has kept more players: then it raises its term, and the other will. So one
    /// successor that was cut off does not undo everyone else's play.
    pub(super) fn handle_status(&self, theirs: Status) {
        let is_other = |host: &&Peer| host.id != self.port.id && theirs.role() != Role::Idle;
        let Some(rival) = theirs.roster.host.as_ref().filter(is_other) else {
            return;
        };
        self.change(|state, now| {
            let term = theirs.roster.term;
            if state.last_roster.is_some() {
                return;
            }
            if rival.id != theirs.id || (term, rival.id) < (state.term, self.port.id) {
                return state.ranks.look_for(now, rival.clone());
            }
            // An account that both list has left this host, which has not noticed yet.
            let moved = BTreeSet::from_iter(&theirs.accounts);
            let accounts = self.players.accounts();
            let kept = accounts.iter().filter(|it| !moved.contains(it)).count();
            let url = &theirs.roster.url;
            if kept > moved.len() {
                state.term = term.saturating_add(1);
                info!(url, "another host with fewer players is told to stop");
            } else {
                warn!(url, "the game has gone on under another host");
                state.last_roster = Some(theirs.roster.clone());
                let _ = self.superseded.set(theirs.roster.clone());
            }
        });
    }
}
