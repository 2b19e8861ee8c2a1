//! The server's gameplay: who plays, and when the match is over.

use evershard::{
    lockstep::{Lockstep, Simulation},
    prelude::*,
};

use super::arena::Arena;

pub const PLAYERS: [&str; 3] = ["ada", "bob", "cleo"];
const GEMS_TO_WIN: u32 = 4;

pub struct RulesPlugin;

impl Plugin for RulesPlugin {
    fn build(&self, app: &mut App) {
        app.add_systems(Update, (start_when_full, remove_leavers, end_when_won));
    }
}

fn start_when_full(
    characters: Query<(&Character, &Name)>,
    mut lockstep: ResMut<Lockstep>,
    mut random: ResMut<WorldRandom>,
) -> Result {
    // A world that was taken over has its match already.
    if lockstep.frame() == 0 && characters.count() == PLAYERS.len() {
        let (pucks, seed) = (Vec::new(), random.bits());
        lockstep.start(&Arena { pucks, seed }.save())?;
        for (character, Name { name }) in &characters {
            lockstep.add_player(character.id(), name.as_bytes())?;
        }
    }
    Ok(())
}

fn remove_leavers(
    mut leaving: MessageReader<Leaving>,
    characters: Query<&Character>,
    mut lockstep: ResMut<Lockstep>,
) {
    let leavers = leaving.read().map(|leaving| leaving.entity);
    for character in characters.iter_many(leavers).flatten() {
        lockstep.remove_player(character.id());
    }
}

fn end_when_won(mut lockstep: ResMut<Lockstep>) {
    let is_won = |arena: &Arena| arena.pucks.iter().any(|puck| puck.gems >= GEMS_TO_WIN);
    if lockstep.is_running() && lockstep.referee().is_some_and(is_won) {
        lockstep.end();
    }
}
