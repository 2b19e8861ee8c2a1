//! Actors, their letters, and the wall clock.

mod alarms;
mod letters;
mod life;
mod reading;
mod refusals;

use evershard::{actors::*, mail::*, prelude::*, testing::Player};

use crate::{protos::*, setup::*};

fn vault(key: &str) -> Actor {
    Actor::at("vault", key)
}

/// Keeps what is `Put` in it, and answers a `Take` with an `Award`.
fn vault_plugin(app: &mut App) {
    fn put(mut letters: MessageReader<Letter<Put>>, mut vault: ResMut<Vault>) {
        for letter in letters.read() {
            assert_ne!(letter.points, 13, "unlucky");
            vault.points += letter.points;
        }
    }
    fn take(
        mut letters: MessageReader<Letter<Take>>,
        mut vault: ResMut<Vault>,
        mut mail: Mail,
    ) -> Result {
        for letter in letters.read() {
            let points = letter.points.min(vault.points);
            mail.reply(letter, Award { points })?;
            vault.points -= points;
        }
        Ok(())
    }
    app.init_resource::<Vault>()
        .persist_resource::<Vault>("vault")
        .accept_letters::<Put>()
        .accept_letters::<Take>()
        .add_systems(Update, (take, put).chain());
}

/// Passes the calls `Put` and `Take` on to their vault.
fn customers() -> PluginSpec {
    fn put(
        mut calls: MessageReader<Call<Put>>,
        mut scores: Query<&mut Score>,
        mut mail: Mail,
        mut rpcs: Rpcs,
    ) {
        for call in calls.read() {
            match mail.send(call.caller, vault(&call.vault), Put::clone(call)) {
                Ok(()) => scores.get_mut(call.caller).unwrap().points -= call.points,
                Err(error) => rpcs.refuse(call, error.to_string()),
            }
        }
    }
    fn take(mut calls: MessageReader<Call<Take>>, mut mail: Mail) -> Result {
        for call in calls.read() {
            mail.send(call.caller, vault(&call.vault), Take::clone(call))?;
        }
        Ok(())
    }
    fn cash(
        (mut paid, mut returned): (MessageReader<Letter<Award>>, MessageReader<Letter<Put>>),
        mut scores: Query<&mut Score>,
    ) {
        let paid = paid.read().map(|it| (it.reader, it.points));
        for (reader, points) in paid.chain(returned.read().map(|it| (it.reader, it.points))) {
            scores.get_mut(reader).unwrap().points += points;
        }
    }
    plugin("customers", |app| {
        app.accept::<Put>()
            .accept::<Take>()
            .accept_letters::<Award>()
            .accept_letters::<Put>()
            .add_systems(Update, (put, take, cash));
    })
}

fn bank() -> TestWorld {
    scored()
        .with_spec(customers())
        .with_actor("vault", vault_plugin)
}

/// Ada has 100 points, which are saved.
fn with_rich_ada(world: TestWorld) -> (TestWorld, Player) {
    let (mut world, ada) = world.with_ada();
    world.insert(ada, Score { points: 100 });
    world.save();
    (world, ada)
}

fn put(vault: &str, points: u64) -> Put {
    let vault = vault.to_owned();
    Put { vault, points }
}

fn take(vault: &str, points: u64) -> Take {
    let vault = vault.to_owned();
    Take { vault, points }
}

fn balance(world: &mut TestWorld, key: &str) -> u64 {
    world.actor(&vault(key)).resource::<Vault>().points
}

fn with_mail<T: 'static>(world: &mut TestWorld, send: impl FnOnce(&mut Mail) -> T) -> T {
    let mut state = bevy_ecs::system::SystemState::<Mail>::new(world.world_mut());
    send(&mut state.get_mut(world.world_mut()).unwrap())
}

/// Why each `Put` that has come back did so.
fn return_causes(world: &TestWorld) -> Vec<ReturnCause> {
    let cause = |letter: &Letter<Put>| match letter.origin {
        LetterOrigin::Returned { cause, .. } => Some(cause),
        _ => None,
    };
    heard::<Letter<Put>>(world)
        .iter()
        .filter_map(cause)
        .collect()
}
