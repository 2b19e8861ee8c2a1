//! Achievements. They are a section of their character, so they are saved with whatever earned
//! them and with whatever they earn.

use std::collections::BTreeMap;

use evershard_protocol::proto::{services, services::AchievementProgress};

use crate::prelude::*;

/// Something to achieve.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Achievement {
    name: &'static str,
    goal: u64,
}

impl Achievement {
    /// One that unlocks when its progress reaches `goal`.
    ///
    /// # Panics
    ///
    /// Unless the name, which is its key in the store, has 1 to 64 letters, digits, `_`, `-` or `.`.
    #[track_caller]
    pub const fn new(name: &'static str, goal: u64) -> Self {
        check_key(name);
        Self { name, goal }
    }
}

/// A character's achievements, which are saved and which its own client sees.
#[derive(Component, Clone, PartialEq, Eq, prost::Message)]
pub struct Achievements {
    #[prost(btree_map = "string, message", tag = "1")]
    all: BTreeMap<String, AchievementProgress>,
}

descriptors::described_as!(Achievements, services::Achievements);

impl Achievements {
    /// Adds progress. Returns true if that unlocks it, which is saved for one call only: give the
    /// reward then.
    pub fn advance(&mut self, achievement: Achievement, by: u64) -> bool {
        let entry = self.entry(achievement);
        if entry.unlocked {
            return false;
        }
        entry.progress = entry.progress.saturating_add(by).min(entry.goal);
        entry.unlocked = entry.progress == entry.goal;
        entry.unlocked
    }

    /// How far the character has come.
    pub fn progress(&self, achievement: Achievement) -> u64 {
        self.find(achievement).map_or(0, |it| it.progress)
    }

    /// Whether it has reached the goal.
    pub fn is_unlocked(&self, achievement: Achievement) -> bool {
        self.find(achievement).is_some_and(|it| it.unlocked)
    }

    /// Each one that is listed or has been advanced, with its name, in the order of the names.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &AchievementProgress)> {
        self.all.iter().map(|(name, it)| (name.as_str(), it))
    }

    fn find(&self, achievement: Achievement) -> Option<&AchievementProgress> {
        self.all.get(achievement.name)
    }

    fn entry(&mut self, Achievement { name, goal }: Achievement) -> &mut AchievementProgress {
        let entry = self.all.entry(name.to_owned()).or_default();
        if !entry.unlocked {
            entry.goal = goal;
        }
        entry
    }
}

/// Gives each character its [`Achievements`], from `Update` of its first tick on.
pub struct AchievementsPlugin(Vec<Achievement>);

impl AchievementsPlugin {
    /// Clients see these from the start. Any other stays hidden until it is first advanced.
    pub fn new(listed: impl IntoIterator<Item = Achievement>) -> Self {
        Self(listed.into_iter().collect())
    }
}

impl Plugin for AchievementsPlugin {
    fn build(&self, app: &mut App) {
        app.insert_resource(Listed(self.0.clone()))
            .replicate::<Achievements>(Audience::Owner)
            .persist::<Achievements>("evershard.achievements")
            .add_systems(PreUpdate, list);
    }
}

#[derive(Resource)]
struct Listed(Vec<Achievement>);

fn list(
    new: Query<(Entity, Option<&Achievements>), Added<Character>>,
    listed: Res<Listed>,
    mut commands: Commands,
) {
    for (character, saved) in &new {
        let mut achievements = saved.cloned().unwrap_or_default();
        for &achievement in &listed.0 {
            achievements.entry(achievement);
        }
        commands.entity(character).insert(achievements);
    }
}
