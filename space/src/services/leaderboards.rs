//! Leaderboards. A score is counted in the commit of the tick that earned it.

use std::{borrow::Cow, collections::BTreeMap};

use bevy_app::{App, Plugin, Update};
use bevy_ecs::{prelude::*, system::SystemParam};
use evershard_protocol::{
    ids::CharacterId,
    proto::{
        services::{ShowStandings, Standings},
        store::{Ranking, ReadStandings, Score},
    },
    services::MAX_STANDINGS,
};

use super::{check_name, ledger::Saving};
use crate::{
    basics::{
        Character, JobDone, JobId,
        questions::{BUSY, Question, Questions},
    },
    replication::{Call, ReplicationAppExt, RpcRules, Rpcs, To},
};

const DEFAULT_COUNT: u32 = 10;

/// A leaderboard of characters, which all worlds share. It needs no creating.
///
/// Its name is its key in the store: 1 to 64 letters, digits, `_`, `-` or `.`. Any other panics.
/// Two boards of different kinds are different boards, even with one name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leaderboard {
    pub(crate) name: Cow<'static, str>,
    pub(crate) ranking: Ranking,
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
        check_name(&name);
        Self {
            name: name.into(),
            ranking: self.ranking,
        }
    }

    #[track_caller]
    const fn new(name: &'static str, ranking: Ranking) -> Self {
        check_name(name);
        Self {
            name: Cow::Borrowed(name),
            ranking,
        }
    }
}

/// Writes and reads leaderboards.
#[derive(SystemParam)]
pub struct Leaderboards<'w, 's> {
    scores: ResMut<'w, NewScores>,
    saving: Res<'w, Saving>,
    questions: ResMut<'w, Questions>,
    characters: Query<'w, 's, &'static Character>,
}

impl Leaderboards<'_, '_> {
    /// Counts a score, if and when this tick is committed. It does nothing for an entity that is
    /// no character, or without `persistence`.
    pub fn submit(&mut self, board: &Leaderboard, character: Entity, score: i64) {
        if let Ok(character) = self.characters.get(character)
            && self.saving.0
        {
            let key = (character.id(), board.name.to_string(), board.ranking);
            let combine = |old: &mut i64| *old = board.ranking.combine(*old, score);
            (self.scores.0.entry(key).and_modify(combine)).or_insert(score);
        }
    }

    /// Reads the best `count` rows, at most 100, as last committed. A [`JobDone<Standings>`]
    /// follows, in a world that runs a [`LeaderboardsPlugin`]. `None` if 64 reads are under way.
    pub fn top(&mut self, board: &Leaderboard, count: u32) -> Option<JobId> {
        self.read(board, count, 0)
    }

    /// As [`top`](Self::top), for the rows round a character's own. `None` for any other entity.
    pub fn around(&mut self, board: &Leaderboard, character: Entity, count: u32) -> Option<JobId> {
        let character = self.characters.get(character).ok()?.id();
        self.read(board, count, character.0)
    }

    fn read(&mut self, board: &Leaderboard, count: u32, around: u64) -> Option<JobId> {
        self.questions
            .ask::<Standings>(Question::Standings(ReadStandings {
                board: board.name.to_string(),
                ranking: board.ranking.into(),
                count: count.min(MAX_STANDINGS),
                around,
            }))
    }
}

/// What waits for the next commit: one score for each key, however long the store is away.
#[derive(Resource, Default)]
pub(crate) struct NewScores(BTreeMap<(CharacterId, String, Ranking), i64>);

impl NewScores {
    pub fn take(&mut self) -> Vec<Score> {
        let scores = std::mem::take(&mut self.0).into_iter();
        let scores = scores.map(|((character, board, ranking), value)| Score {
            board,
            ranking: ranking.into(),
            character: character.0,
            value,
        });
        scores.collect()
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
        app.insert_resource(Shown {
            boards: self.0.clone(),
            readers: BTreeMap::new(),
        })
        .add_message::<JobDone<Standings>>()
        .accept_with(RpcRules::<ShowStandings>::new().rate(1.0, 10))
        .send_with(RpcRules::<Standings>::new())
        .add_systems(Update, (ask, answer));
    }
}

#[derive(Resource)]
struct Shown {
    boards: Vec<Leaderboard>,
    readers: BTreeMap<JobId, Call<ShowStandings>>,
}

fn ask(
    mut calls: MessageReader<Call<ShowStandings>>,
    mut shown: ResMut<Shown>,
    mut boards: Leaderboards,
    mut rpcs: Rpcs,
) {
    for call in calls.read() {
        let Some(board) = shown.boards.iter().find(|board| board.name == call.board) else {
            rpcs.refuse(call, "there is no such leaderboard");
            continue;
        };
        let count = Some(call.count)
            .filter(|&it| it > 0)
            .unwrap_or(DEFAULT_COUNT);
        let read = match call.around_me {
            true => boards.around(board, call.caller, count),
            false => boards.top(board, count),
        };
        match read {
            Some(id) => drop(shown.readers.insert(id, call.clone())),
            None => rpcs.refuse(call, BUSY),
        }
    }
}

fn answer(mut done: MessageReader<JobDone<Standings>>, mut shown: ResMut<Shown>, mut rpcs: Rpcs) {
    for JobDone { id, result } in done.read() {
        if let Some(call) = shown.readers.remove(id) {
            let standings = result.clone().unwrap_or_else(|error| Standings {
                board: call.board.clone(),
                around_me: call.around_me,
                rows: Vec::new(),
                error,
            });
            rpcs.send(To::Player(call.caller), standings);
        }
    }
}
