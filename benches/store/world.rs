//! A stand-in for a world, whose commits have the names and sizes of a real one's sections.

use std::time::Duration;

use anyhow::{Context, ensure};
use evershard_cluster::calls::Caller;
use evershard_protocol::proto::store::{
    CharacterWrite, Claim, Commit, CreateAccount, CreateCharacter, LoadWorld, OpenWorld, Section,
    commit_answer, verdict,
};
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::{Instant, sleep_until};

const SECOND: Duration = Duration::from_secs(1);
const SPACE: u64 = 1;
const CONCURRENT_SIGN_UPS: usize = 8;
/// A map's name, x, z and a yaw.
const POSITION: (&str, usize) = ("evershard.position", 25);
/// Two waypoints.
const WALK: (&str, usize) = ("evershard.walk", 24);

pub struct World {
    caller: Caller,
    id: u64,
    epoch: u64,
    seq: u64,
    characters: Vec<u64>,
    /// When in each second it commits, since worlds do not keep step.
    phase: Duration,
}

impl World {
    /// Opens the world `index` of `count`, and has a new character enter for each player.
    pub async fn open(
        caller: &Caller,
        index: u32,
        count: u32,
        players: impl Iterator<Item = u32>,
    ) -> anyhow::Result<Self> {
        let open = OpenWorld {
            map: "harbor".into(),
            dungeon: false,
            instance: index.to_string(),
            space: SPACE,
            terms: None,
            map_hash: 0,
        };
        let id = caller
            .call(&open)
            .await?
            .world
            .context("no world opened")?
            .id;
        let loaded = caller.call(&load(id)).await?;
        let sign_ups = stream::iter(players).map(|player| sign_up(caller, player));
        let claims: Vec<_> = sign_ups.buffered(CONCURRENT_SIGN_UPS).try_collect().await?;
        let mut world = Self {
            caller: caller.clone(),
            id,
            epoch: loaded.world.context("the world did not load")?.epoch,
            seq: 0,
            characters: claims.iter().map(|claim| claim.character).collect(),
            phase: SECOND * index / count,
        };
        world.commit(Vec::new(), claims).await?;
        Ok(world)
    }

    /// Commits once a second. Returns the longest wait for an answer.
    pub async fn play(&mut self, seconds: u32, new_walks: bool) -> anyhow::Result<Duration> {
        let (start, mut slowest) = (Instant::now(), Duration::ZERO);
        for second in 0..seconds {
            sleep_until(start + self.phase + SECOND * second).await;
            let writes = self.characters.iter().map(|&character| {
                let kinds = [POSITION].into_iter().chain(new_walks.then_some(WALK));
                let sections = kinds.map(|kind| section(kind, character, self.seq + 1));
                CharacterWrite {
                    character,
                    sections: sections.collect(),
                    ..CharacterWrite::default()
                }
            });
            let (writes, sent) = (writes.collect(), Instant::now());
            self.commit(writes, Vec::new()).await?;
            slowest = slowest.max(sent.elapsed());
        }
        sleep_until(start + SECOND * seconds).await;
        Ok(slowest)
    }

    /// Loads the world again, and fails unless every character is where it was last committed.
    pub async fn check_saved(self) -> anyhow::Result<()> {
        let held = self.caller.call(&load(self.id)).await?.characters;
        let saved = (held.iter()).filter(|held| {
            held.sections
                .contains(&section(POSITION, held.id, self.seq))
        });
        ensure!(
            saved.count() == self.characters.len(),
            "a position was not saved"
        );
        Ok(())
    }

    async fn commit(
        &mut self,
        writes: Vec<CharacterWrite>,
        claims: Vec<Claim>,
    ) -> anyhow::Result<()> {
        self.seq += 1;
        let commit = Commit {
            world: self.id,
            epoch: self.epoch,
            seq: self.seq,
            character_writes: writes,
            claims,
            ..Commit::default()
        };
        let answer = self.caller.call(&commit).await?;
        let result = answer.result();
        ensure!(
            result == commit_answer::Result::Applied,
            "a commit got {result:?}"
        );
        for result in answer.verdicts.iter().map(|verdict| verdict.result()) {
            ensure!(result == verdict::Result::Granted, "a claim got {result:?}");
        }
        Ok(())
    }
}

fn load(world: u64) -> LoadWorld {
    LoadWorld {
        page_bytes: 0,
        world,
        space: SPACE,
    }
}

/// Its bytes differ for each character and commit.
fn section((name, size): (&str, usize), character: u64, seq: u64) -> Section {
    let bytes = [character, seq].into_iter().flat_map(u64::to_le_bytes);
    Section {
        name: name.into(),
        version: 1,
        data: bytes.cycle().take(size).collect(),
    }
}

async fn sign_up(caller: &Caller, player: u32) -> anyhow::Result<Claim> {
    let name = format!("player{player}");
    let create = CreateAccount {
        key: name.clone(),
        name: name.clone(),
        ..CreateAccount::default()
    };
    let account = caller
        .call(&create)
        .await?
        .account
        .context("the name is taken")?
        .id;
    let create = CreateCharacter {
        account,
        key: name.clone(),
        name,
        limit: 1,
        ..CreateCharacter::default()
    };
    Ok(Claim {
        account,
        character: caller.call(&create).await?.character,
        login: 1,
        ..Claim::default()
    })
}
