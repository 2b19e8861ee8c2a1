//! Work for regions in the simulation. Each character that comes to one lets a saved stray loose,
//! which wanders to and fro across the borders at the spawn. Bots number their calls as they cross.

use evershard::{client::bots::Bot, prelude::*, sim::Saved};

use super::vaults::protos::{Badge, Crate, Inventory, Poke, Secret};

/// How far from the spawn a stray goes.
const RANGE: f32 = 18.0;
/// How many of a character's calls are remembered.
const REMEMBERED_CALLS: usize = 64;

pub fn add_to(game: Game) -> Game {
    game.workload("strays", strays)
        .invariant("strays", strays_are_conserved)
        .invariant("calls", no_call_is_repeated)
}

/// Makes a call that no other is equal to, if the world takes such.
pub fn call(bot: &Bot) {
    let client = bot.client();
    if client.view(|view| {
        view.schema()
            .callable_names()
            .any(|it| it == "testing.Poke")
    }) {
        let target = Some(StableId {
            id: bot.random().below(1 << 48),
        });
        let _ = client.call(&Poke { target });
    }
}

fn strays(app: &mut App) {
    app.replicate::<Crate>(Audience::InRange)
        .persist::<Crate>("stray")
        .persist::<Badge>("has-stray")
        .persist::<Inventory>("latest-calls")
        .persist::<Secret>("repeated-call")
        .accept_with(RpcRules::<Poke>::new().channel(3))
        .add_systems(
            Update,
            ((let_loose, wander).chain().run_if(is_region), note_calls),
        );
}

fn is_region(info: Res<WorldInfo>) -> bool {
    info.region().is_some()
}

fn let_loose(
    new: Query<(Entity, &Position), (With<Character>, Without<Badge>)>,
    mut commands: Commands,
) {
    for (character, &position) in &new {
        commands.entity(character).insert(Badge::default());
        commands.spawn((Crate::default(), position, Speed(10.0)));
    }
}

fn wander(
    idle: Query<Entity, (With<Crate>, Without<Goal>, Without<Path>)>,
    (info, mut random): (Res<WorldInfo>, ResMut<WorldRandom>),
    mut commands: Commands,
) {
    for stray in idle.iter().filter(|_| info.tick().is_multiple_of(10)) {
        let Point { x, z, .. } = info.map().spawn;
        let [x, z] = [x, z].map(|it| it + random.between(-RANGE..RANGE));
        commands.entity(stray).insert(Goal(Point::new(x, z)));
    }
}

fn note_calls(mut calls: MessageReader<Call<Poke>>, mut commands: Commands) {
    for call in calls.read() {
        let number = call.target.unwrap_or_default().id.to_le_bytes();
        commands
            .entity(call.caller)
            .queue(move |mut caller: EntityWorldMut| {
                let mut latest = caller.take::<Inventory>().unwrap_or_default();
                if latest.items.as_chunks().0.contains(&number) {
                    caller.insert(Secret::default());
                }
                latest.items.splice(..0, number);
                latest.items.truncate(REMEMBERED_CALLS * number.len());
                caller.insert(latest);
            });
    }
}

fn strays_are_conserved(saved: &Saved) -> Result<(), String> {
    let owners = saved
        .characters()
        .filter_map(|it| it.get::<Badge>("has-stray"));
    match (saved.in_worlds::<Crate>("stray").count(), owners.count()) {
        (strays, loosed) if strays == loosed => Ok(()),
        (strays, loosed) => Err(format!("there are {strays} strays, of {loosed} let loose")),
    }
}

fn no_call_is_repeated(saved: &Saved) -> Result<(), String> {
    match saved
        .characters()
        .find(|it| it.get::<Secret>("repeated-call").is_some())
    {
        Some(caller) => Err(format!(
            "a call of character {} was applied twice",
            caller.id()
        )),
        None => Ok(()),
    }
}
