//! What many tests set up.

use std::time::Duration;

use evershard::{
    client::{CallId, CallOutcome, Impairment, WorldEvent},
    prelude::*,
    testing::Player,
};

use crate::protos::{Award, Awarded, Score};

pub const SECOND: Duration = Duration::from_secs(1);

/// A plugin made of one function.
pub fn plugin(name: &str, build: impl Fn(&mut App) + Send + Sync + 'static) -> PluginSpec {
    PluginSpec::new(name, build)
}

/// A saved, public `Score` that starts at 0, and an `Award` call with a durable `Awarded`.
pub fn scoring() -> PluginSpec {
    fn begin(new: Query<Entity, (With<Character>, Without<Score>)>, mut commands: Commands) {
        for character in &new {
            commands.entity(character).insert(Score::default());
        }
    }
    fn add(mut calls: MessageReader<Call<Award>>, mut scores: Query<&mut Score>, mut rpcs: Rpcs) {
        for call in calls.read() {
            let mut score = scores.get_mut(call.caller).unwrap();
            score.points += call.points;
            rpcs.send_durable(
                call.caller,
                Awarded {
                    total: score.points,
                },
            );
        }
    }
    plugin("scoring", |app| {
        app.replicate::<Score>(Audience::InRange)
            .persist::<Score>("score")
            .accept::<Award>()
            .add_systems(Update, (begin, add).chain());
    })
}

/// Every `M` that was written, in order.
#[derive(Resource)]
pub struct Heard<M: Message>(pub Vec<M>);

pub fn listening_for<M: Message + Clone>(name: &str) -> PluginSpec {
    plugin(name, |app| {
        app.insert_resource(Heard::<M>(Vec::new())).add_systems(
            Last,
            |mut messages: MessageReader<M>, mut heard: ResMut<Heard<M>>| {
                heard.0.extend(messages.read().cloned());
            },
        );
    })
}

pub fn heard<M: Message>(world: &TestWorld) -> &[M] {
    &world.world().resource::<Heard<M>>().0
}

/// 30% loss, with delay, duplicates and reordering.
pub fn terrible() -> Impairment {
    Impairment::default()
        .latency(Duration::from_millis(60))
        .jitter(Duration::from_millis(40))
        .loss(0.3)
        .duplication(0.1)
        .reordering(0.3)
}

#[track_caller]
pub fn position(world: &TestWorld, player: Player) -> Point {
    world.get::<Position>(player).unwrap().point()
}

#[track_caller]
pub fn points(world: &TestWorld, player: Player) -> u64 {
    world.get::<Score>(player).unwrap().points
}

/// Where `viewer`'s client has an entity, if it sees it.
pub fn seen_at(world: &TestWorld, viewer: Player, id: StableId) -> Option<Point> {
    Some(world.view(viewer).entity(id.into())?.pose()?.point())
}

pub fn sees(world: &TestWorld, viewer: Player, entity: Entity) -> bool {
    world
        .id_of(entity)
        .is_some_and(|id| world.view(viewer).entity(id.into()).is_some())
}

#[track_caller]
pub fn refusal(world: &TestWorld, player: Player, call: CallId) -> &str {
    match world.outcome(player, call) {
        Some(CallOutcome::Refused(why)) => why,
        other => panic!("the call was not refused: {other:?}"),
    }
}

pub fn problems(world: &TestWorld, player: Player) -> Vec<&str> {
    let problems = world.events(player).iter().filter_map(|event| match event {
        WorldEvent::Problem(problem) => Some(problem.message.as_str()),
        _ => None,
    });
    problems.collect()
}

pub fn count_events(
    world: &TestWorld,
    player: Player,
    matches: impl Fn(&WorldEvent) -> bool,
) -> usize {
    world
        .events(player)
        .iter()
        .filter(|event| matches(event))
        .count()
}

/// Whether the client was ever sent this number as a protobuf varint.
pub fn was_sent(world: &TestWorld, player: Player, number: u64) -> bool {
    let mut needle = Vec::new();
    evershard::prost::encoding::encode_varint(number, &mut needle);
    world
        .bytes_sent_to(player)
        .windows(needle.len())
        .any(|window| window == needle)
}

/// Runs a system once, in the next tick's `Update`.
pub fn next_tick<M>(world: &mut TestWorld, system: impl IntoSystem<(), (), M> + 'static) {
    let id = world.world_mut().register_system(system);
    world.world_mut().resource_mut::<Errands>().0.push(id);
}

#[derive(Resource, Default)]
struct Errands(Vec<bevy_ecs::system::SystemId>);

/// Needed for [`next_tick`].
pub fn errands() -> PluginSpec {
    plugin("errands", |app| {
        app.init_resource::<Errands>()
            .add_systems(Update, |world: &mut World| {
                for errand in std::mem::take(&mut world.resource_mut::<Errands>().0) {
                    world.run_system(errand).unwrap();
                }
            });
    })
}
