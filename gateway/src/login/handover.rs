//! Sends a player on to a game gateway.

use std::time::Duration;

use evershard_cluster::{
    calls::Caller,
    discovery::{DiscoveryError, Gateways},
    node::Node,
};
use evershard_protocol::{
    ids::AccountId,
    proto::{
        login::{Refusal, Refused, Selected},
        node::Grant,
        store::{IssueLogin, LoginIssued},
    },
};

use super::{
    characters::{character_id, no_such_character},
    refusal::{banned, refuse, try_again},
};

pub struct Handover {
    pub node: Node,
    pub store: Caller,
    pub token_lifetime: Duration,
    pub games: Gateways,
}

impl Handover {
    pub async fn select(&self, account: AccountId, character: u64) -> Result<Selected, Refused> {
        let (account, character) = (account.0, character_id(character)?.0);
        let request = IssueLogin { account, character };
        let LoginIssued { login, ban } = self.store.call(&request).await.map_err(try_again)?;
        if let Some(reason) = ban {
            return Err(banned(&reason));
        }
        if login == 0 {
            return Err(no_such_character());
        }
        let choice = self.games.choose().await.map_err(|error| match error {
            DiscoveryError::NoGateway(_) => refuse(Refusal::NoGameGateway, error.to_string()),
            DiscoveryError::Directory(cause) => try_again(cause),
        })?;
        let token = crate::token::new(&self.node);
        let grant = Grant {
            account,
            character,
            login,
        };
        let stored = (self.node.directory).put_token(&token, grant, self.token_lifetime);
        stored.await.map_err(try_again)?;
        Ok(Selected {
            token,
            game: Some(choice.best),
            alternatives: choice.alternatives,
        })
    }
}
