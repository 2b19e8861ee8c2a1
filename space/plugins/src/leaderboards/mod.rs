//! Leaderboards. A score is counted in the commit of the tick that earned it.

#[cfg(feature = "testing")]
mod testing;

use std::{borrow::Cow, collections::BTreeMap};

use bevy_ecs::system::SystemParam;
use evershard_protocol::{
    proto::{
        services::{ShowStandings, Standings},
        store::{Commit, Ranking, ReadStandings, Score},
    },
    services::MAX_STANDINGS,
};

use crate::prelude::*;

const DEFAULT_COUNT: u32 = 10;

/// A leaderboard of characters, which all worlds share. It needs no creating.
///
/// Its name is its key in the store: 1 to 64 letters, digits, `_`, `-` or `.`. Any other panics.
/// Two boards of different kinds are different boards, even with one name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leaderboard {
    name: Cow<'static, str>,
    ranking: Ranking,
}

impl Leaderboard {
    /// One that keeps each character's highest score.
    pub const fn highest(name: &'static str) -> Self {
        Self::new(name, Ranking::Highest)
    }

    /// One that keeps each character's lowest score and ranks it first, as for lap times.
    pub const fn lowest(name: &'static str) -> Self {
        Self::new(name, Ranking::Lowest)
    }

    /// One that adds up each character's scores.
    pub const fn sum(name: &'static str) -> Self {
        Self::new(name, Ranking::Sum)
    }

    /// Another board of the same kind, named `NAME.SEASON`.
    #[must_use]
    #[track_caller]
    pub fn season(&self, season: impl std::fmt::Display) -> Self {
        let name = format!("{}.{season}", self.name);
        check_key(&name);
        Self {
            name: name.into(),
            ranking: self.ranking,
        }
    }

    #[track_caller]
    const fn new(name: &'static str, ranking: Ranking) -> Self {
        check_key(name);
        Self {
            name: Cow::Borrowed(name),
            ranking,
        }
    }

    fn read(&self, count: u32, around: Option<CharacterId>) -> ReadStandings {
        ReadStandings {
            board: self.name.to_string(),
            ranking: self.ranking.into(),
            count: count.min(MAX_STANDINGS),
            around: around.map_or(0, |character| character.0),
        }
    }
}

/// Writes and reads leaderboards.
#[derive(SystemParam)]
pub struct Leaderboards<'w, 's> {
    scores: ResMut<'w, NewScores>,
    saving: Saving<'w>,
    requests: Res<'w, Requests>,
    characters: Query<'w, 's, &'static Character>,
}

impl Leaderboards<'_, '_> {
    /// Counts a score, if and when this tick is committed. It does nothing for an entity that is
    /// no character, or without `persistence`.
    pub fn submit(&mut self, board: &Leaderboard, character: Entity, score: i64) {
        if let Ok(character) = self.characters.get(character)
            && self.saving.is_on()
        {
            let key = (character.id(), board.name.to_string(), board.ranking);
            let combine = |old: &mut i64| *old = board.ranking.combine(*old, score);
            (self.scores.0.entry(key).and_modify(combine)).or_insert(score);
        }
    }

    /// Reads the best `count` rows, at most 100, as last committed. A [`JobDone<Standings>`]
    /// follows, in a world that runs a [`LeaderboardsPlugin`]. `None` if 64 reads are under way.
    pub fn top(&mut self, board: &Leaderboard, count: u32) -> Option<JobId> {
        read_store(&self.requests, &board.read(count, None), write_done).ok()
    }

    /// As [`top`](Self::top), for the rows round a character's own. `None` for any other entity.
    pub fn around(&mut self, board: &Leaderboard, character: Entity, count: u32) -> Option<JobId> {
        let character = self.characters.get(character).ok()?.id();
        let read = board.read(count, Some(character));
        read_store(&self.requests, &read, write_done).ok()
    }
}

/// What waits for the next commit: one score for each key, however long the store is away.
#[derive(Default)]
struct NewScores(BTreeMap<(CharacterId, String, Ranking), i64>);

table_resource!(NewScores);

struct ScoreHooks;

pub(crate) fn register(catalog: &mut Catalog) {
    catalog.add_hooks(&ScoreHooks);
}

impl Hooks for ScoreHooks {
    fn build(&self, app: &mut App) {
        app.init_resource::<NewScores>();
    }

    fn add_to_commit(&self, world: &mut World, commit: &mut Commit) {
        let scores = std::mem::take(&mut world.resource_mut::<NewScores>().0);
        for ((CharacterId(character), board, ranking), value) in scores {
            let (ledger, ranking) = (commit.ledger.get_or_insert_default(), ranking.into());
            ledger.scores.push(Score {
                board,
                ranking,
                character,
                value,
            });
        }
    }
}

/// Lets clients read some leaderboards, with [`ShowStandings`]. No client can write one.
pub struct LeaderboardsPlugin(Vec<Leaderboard>);

impl LeaderboardsPlugin {
    /// Shows these boards.
    ///
    /// # Panics
    ///
    /// If two kinds of board have one name, which is all that a client asks by.
    #[track_caller]
    pub fn new(shown: impl IntoIterator<Item = Leaderboard>) -> Self {
        let shown: Vec<_> = shown.into_iter().collect();
        for board in &shown {
            let is_namesake = |other: &Leaderboard| other.name == board.name && other != board;
            assert!(
                !shown.iter().any(is_namesake),
                "two kinds of leaderboard are named `{}`",
                board.name
            );
        }
        Self(shown)
    }
}

impl Plugin for LeaderboardsPlugin {
    fn build(&self, app: &mut App) {
        app.insert_resource(Shown(self.0.clone()))
            .add_message::<JobDone<Standings>>()
            .accept_with(RpcRules::<ShowStandings>::new().rate(1.0, 10))
            .send_with(RpcRules::<Standings>::new())
            .add_systems(Update, show);
    }
}

#[derive(Resource)]
struct Shown(Vec<Leaderboard>);

fn show(
    mut calls: MessageReader<Call<ShowStandings>>,
    (shown, characters): (Res<Shown>, Query<&Character>),
    (requests, mut rpcs): (Res<Requests>, Rpcs),
) {
    for call in calls.read() {
        let Some(board) = shown.0.iter().find(|board| board.name == call.board) else {
            rpcs.refuse(call, "there is no such leaderboard");
            continue;
        };
        let count = if call.count > 0 {
            call.count
        } else {
            DEFAULT_COUNT
        };
        let around = characters.get(call.caller).ok().filter(|_| call.around_me);
        let (read, asked) = (board.read(count, around.map(Character::id)), call.clone());
        let started = read_store(&requests, &read, move |world, _, reply| {
            let standings = reply.unwrap_or_else(|Rejection(error)| Standings {
                board: asked.board.clone(),
                around_me: asked.around_me,
                rows: Vec::new(),
                error,
            });
            (world.resource_mut::<Outgoing>()).send(To::Player(asked.caller), &standings);
        });
        started.map_or_else(|why| rpcs.refuse(call, why), drop);
    }
}
