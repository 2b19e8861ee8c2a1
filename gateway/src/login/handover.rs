//! Sends a player on to a game gateway.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use bytes::Bytes;
use evershard_shared::{
    calls::Caller,
    ids::{AccountId, NodeId},
    node::Node,
    proto::{
        login::{Gateway, Refusal, Refused, Selected},
        node::{Grant, Lease, Role},
        store::IssueLogin,
    },
};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{
    characters::{character_id, no_such_character},
    refusal::{refuse, try_again},
};

/// About how long a player who was sent to a game gateway takes to show in its lease.
const LOAD_LAG: Duration = Duration::from_secs(2);

pub struct Handover {
    pub node: Node,
    pub store: Caller,
    pub token_lifetime: Duration,
    pub choices: Mutex<RecentChoices>,
}

impl Handover {
    pub async fn select(&self, account: AccountId, character: u64) -> Result<Selected, Refused> {
        let (account, character) = (account.0, character_id(character)?.0);
        let request = IssueLogin { account, character };
        let login = self.store.call(&request).await.map_err(try_again)?.login;
        if login == 0 {
            return Err(no_such_character());
        }
        let directory = &self.node.directory;
        let games = directory.leases(Role::Game).await.map_err(try_again)?;
        let game = self.choices.lock().choose(games, Instant::now());
        let none = || refuse(Refusal::NoGameGateway, "no game gateway is running");
        let game = Some(game.ok_or_else(none)?);
        let token = Bytes::copy_from_slice(&self.node.random.bytes::<32>());
        let grant = Grant {
            account,
            character,
            login,
        };
        let stored = directory
            .put_token(&token, grant, self.token_lifetime)
            .await;
        stored.map_err(try_again)?;
        Ok(Selected { token, game })
    }
}

/// When players were sent to each game gateway. Counting them spreads a burst.
#[derive(Default)]
pub struct RecentChoices(BTreeMap<NodeId, VecDeque<Instant>>);

impl RecentChoices {
    fn choose(&mut self, games: Vec<Lease>, now: Instant) -> Option<Gateway> {
        self.0.retain(|_, times| {
            times.drain(..times.partition_point(|&time| time + LOAD_LAG <= now));
            !times.is_empty()
        });
        let recent = |game: &Lease| self.0.get(&NodeId(game.node)).map_or(0, VecDeque::len);
        let open = games.into_iter().filter(|game| game.gateway.is_some());
        let game = open.min_by_key(|game| game.load as usize + recent(game))?;
        self.0.entry(NodeId(game.node)).or_default().push_back(now);
        game.gateway
    }
}
