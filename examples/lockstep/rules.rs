//! The server's gameplay: who plays, and when the match is over.

use evershard::{
    lockstep::{Lockstep, Simulation},
    prelude::*,
};

use super::arena::Arena;

pub const FRAMES: u64 = 240;

pub struct RulesPlugin;

impl Plugin for RulesPlugin {
    fn build(&self, app: &mut App) {
        app.add_systems(Update, (start, seat_players, end_on_time).chain());
    }
}

/// A world that was taken over has its match already.
fn start(mut lockstep: ResMut<Lockstep>, mut random: ResMut<WorldRandom>) -> Result {
    if lockstep.frame() == 0 {
        let (pucks, seed) = (Vec::new(), random.bits());
        lockstep.start(&Arena { pucks, seed }.save())?;
    }
    Ok(())
}

fn seat_players(
    mut joined: MessageReader<Joined>,
    mut leaving: MessageReader<Leaving>,
    characters: Query<(&Character, &Name)>,
    mut lockstep: ResMut<Lockstep>,
) -> Result {
    for joined in joined.read() {
        let (character, Name { name }) = characters.get(joined.entity)?;
        if lockstep.is_running() {
            lockstep.add_player(character.id(), name.as_bytes())?;
        }
    }
    for leaving in leaving.read() {
        lockstep.remove_player(characters.get(leaving.entity)?.0.id());
    }
    Ok(())
}

/// It counts from when the match has three players, however long they take to log in.
fn end_on_time(mut lockstep: ResMut<Lockstep>, mut timers: ResMut<WorldTimers>) {}
