//! A leaderboard of asteroid kills, and an achievement for the first few.

use evershard::{
    prelude::*,
    services::{
        Achievement, Achievements, AchievementsPlugin, Leaderboard, Leaderboards,
        LeaderboardsPlugin,
    },
};

use super::combat::AsteroidKilled;

pub const KILLS: Leaderboard = Leaderboard::sum("asteroid_kills");
pub const PROSPECTOR: Achievement = Achievement::new("prospector", 3);

pub struct FamePlugin;

impl Plugin for FamePlugin {
    fn build(&self, app: &mut App) {
        app.add_message::<AsteroidKilled>()
            .add_systems(PostUpdate, count_kills)
            .add_plugins((
                LeaderboardsPlugin::new([KILLS]),
                AchievementsPlugin::new([PROSPECTOR]),
            ));
    }
}

fn count_kills(
    mut kills: MessageReader<AsteroidKilled>,
    mut boards: Leaderboards,
    mut ships: Query<&mut Achievements>,
) {
    for &AsteroidKilled { by } in kills.read() {
        boards.submit(&KILLS, by, 1);
        if let Ok(mut achievements) = ships.get_mut(by) {
            achievements.advance(PROSPECTOR, 1);
        }
    }
}
