//! A client that chases the gem, and remembers the hash of each frame.

use std::{collections::BTreeMap, time::Duration};

use anyhow::bail;
use evershard::{
    client::{Account, Client, Connector, Impairment},
    lockstep::{LockstepClient, Step},
};

use super::arena::Arena;

pub struct Bot {
    pub game: LockstepClient<Arena>,
    pub hashes: BTreeMap<u64, u64>,
}

impl Bot {
    pub fn new(client: &Client) -> Self {
        let (game, hashes) = (client.lockstep(), BTreeMap::new());
        Self { game, hashes }
    }

    pub async fn step(&mut self) -> anyhow::Result<Step> {
        let step = self.game.next_step().await?;
        match step {
            Step::Ran { frame, hash } => {
                self.hashes.insert(frame, hash);
                self.steer();
            }
            // Some of those frames may have been lost in a takeover.
            Step::Resynced { .. } => self.hashes.clear(),
            Step::Desync { .. } | Step::Failed { .. } => bail!("{step:?}"),
            _ => {}
        }
        Ok(step)
    }

    fn steer(&mut self) {
        // Not while it catches up, since the gem may have moved on.
        if self.game.frames_ready() == 0
            && let (Some(arena), Some(seat)) = (self.game.state(), self.game.seat())
            && let Some(direction) = arena.chase(seat)
        {
            // If too many are waiting, the next frame's will do as well.
            let _ = self.game.submit(&direction);
        }
    }
}

/// Logs in over a link that loses a fifth of its packets each way.
pub async fn connect(connector: Connector, name: &str, seed: u64) -> anyhow::Result<Client> {
    let link = Impairment::default()
        .latency(Duration::from_millis(20))
        .loss(0.2);
    let connector = connector.with_impairment(link, link, seed);
    let account = Account::named(name, "correct horse").register_if_missing();
    // A handshake can run out of time on such a link.
    for _ in 0..4 {
        if let Ok(client) = connector.play(account.clone(), None).await {
            return Ok(client);
        }
    }
    Ok(connector.play(account, None).await?)
}

/// How many frames all the bots have run. It fails if any two differ on a hash.
pub fn agreed_frames(bots: &[Bot]) -> anyhow::Result<usize> {
    let mut all = BTreeMap::<u64, (u64, usize)>::new();
    for (&frame, &hash) in bots.iter().flat_map(|bot| &bot.hashes) {
        let (first, count) = all.entry(frame).or_insert((hash, 0));
        anyhow::ensure!(*first == hash, "the hashes of frame {frame} differ");
        *count += 1;
    }
    Ok(all.values().filter(|it| it.1 == bots.len()).count())
}
