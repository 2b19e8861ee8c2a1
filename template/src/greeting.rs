//! Counts a character's visits, and greets its player.

use evershard::prelude::*;

use crate::protos::{Greeting, Visits};

pub struct GreetingPlugin;

impl Plugin for GreetingPlugin {
    fn build(&self, app: &mut App) {
        app.replicate::<Visits>(Audience::Owner)
            .persist::<Visits>("visits")
            .add_systems(Update, greet);
    }
}

fn greet(
    mut joins: MessageReader<Joined>,
    characters: Query<(&Name, Option<&Visits>)>,
    mut rpcs: Rpcs,
    mut commands: Commands,
) {
    // A player also joins after a crash, a move to another server, or a step over a border.
    let is_visit = |it: &&Joined| matches!(it.cause, JoinCause::FirstEntry | JoinCause::Entered);
    for join in joins.read().filter(is_visit) {
        let Ok((name, visits)) = characters.get(join.entity) else {
            continue;
        };
        let count = visits.map_or(1, |visits| visits.count + 1);
        commands.entity(join.entity).insert(Visits { count });
        let text = format!("Hello, {}. This is visit {count}.", name.name);
        rpcs.send(To::Player(join.entity), Greeting { text });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_returning_player_is_remembered() {
        let mut world = crate::game().test_world();
        let ada = world.join("ada");
        world.log_out(ada);

        let ada = world.join("ada");
        world.run_ticks(2);

        let greeting = world.rpcs::<Greeting>(ada).pop().unwrap();
        assert_eq!(greeting.text, "Hello, ada. This is visit 2.");
    }
}
