//! What many tests set up.

use std::time::Duration;

use evershard::{
    bevy_ecs::component::Mutable,
    client::{CallId, CallOutcome, Impairment, WorldEvent},
    prelude::*,
    testing::Player,
};

use crate::protos::*;

pub const SECOND: Duration = Duration::from_secs(1);

/// Shorthands for what most tests do.
pub trait TestWorldExt: Sized {
    fn with_ada(self) -> (Self, Player);
    fn with_ada_and_bob(self) -> (Self, Player, Player);
    fn resource<R: Resource>(&self) -> &R;
    fn resource_mut<R: Resource<Mutability = Mutable>>(&mut self) -> Mut<'_, R>;
    fn entity_mut(&mut self, entity: Entity) -> EntityWorldMut<'_>;
    /// Makes a call that must be refused within two ticks, and returns the reason.
    fn refused(&mut self, player: Player, message: impl prost::Name) -> &str;
}

impl TestWorldExt for TestWorld {
    fn with_ada(mut self) -> (Self, Player) {
        let ada = self.join("ada");
        (self, ada)
    }

    fn with_ada_and_bob(mut self) -> (Self, Player, Player) {
        let (ada, bob) = (self.join("ada"), self.join("bob"));
        (self, ada, bob)
    }

    fn resource<R: Resource>(&self) -> &R {
        self.world().resource()
    }

    fn resource_mut<R: Resource<Mutability = Mutable>>(&mut self) -> Mut<'_, R> {
        self.world_mut().resource_mut()
    }

    fn entity_mut(&mut self, entity: Entity) -> EntityWorldMut<'_> {
        self.world_mut().entity_mut(entity)
    }

    #[track_caller]
    fn refused(&mut self, player: Player, message: impl prost::Name) -> &str {
        let call = self.call(player, message);
        self.run_ticks(2);
        refusal(self, player, call)
    }
}

/// An open plane with one plugin, which is named `game`.
pub fn world_with(build: impl Fn(&mut App) + Send + Sync + 'static) -> TestWorld {
    TestWorld::new().with_spec(plugin("game", build))
}

/// A plugin that adds one system to `Update`.
pub fn system<M>(
    name: &str,
    system: impl IntoSystem<(), (), M> + Copy + Send + Sync + 'static,
) -> PluginSpec {
    plugin(name, move |app| _ = app.add_systems(Update, system))
}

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
            let total = score.points;
            rpcs.send_durable(call.caller, Awarded { total });
        }
    }
    plugin("scoring", |app| {
        app.replicate::<Score>(Audience::InRange)
            .persist::<Score>("score")
            .accept::<Award>()
            .add_systems(Update, (begin, add).chain());
    })
}

pub fn scored() -> TestWorld {
    TestWorld::new().with_spec(scoring())
}

/// Every `M` that was written, in order.
#[derive(Resource)]
struct Recorded<M: Message>(Vec<M>);

pub fn listening_for<M: Message + Clone>(name: &str) -> PluginSpec {
    let record = |mut messages: MessageReader<M>, mut heard: ResMut<Recorded<M>>| {
        heard.0.extend(messages.read().cloned());
    };
    plugin(name, move |app| {
        app.insert_resource(Recorded::<M>(Vec::new()))
            .add_systems(Last, record);
    })
}

pub fn heard<M: Message>(world: &TestWorld) -> &[M] {
    &world.resource::<Recorded<M>>().0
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

/// How far `viewer`'s client has an entity from where the server has it.
#[track_caller]
pub fn position_error(world: &TestWorld, viewer: Player, entity: Entity) -> f32 {
    let seen = seen_at(world, viewer, world.id_of(entity).unwrap()).unwrap();
    seen.distance(world.world().get::<Position>(entity).unwrap().point())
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

/// How many of the client's events are of the variant with this name, such as `Spawned`.
pub fn count_events(world: &TestWorld, player: Player, variant: &str) -> usize {
    let all = world.events(player).iter().map(|it| format!("{it:?}"));
    all.filter(|event| event.starts_with(variant)).count()
}

/// Whether the client was ever sent this number as a protobuf varint.
pub fn was_sent(world: &TestWorld, player: Player, number: u64) -> bool {
    let mut needle = Vec::new();
    evershard::prost::encoding::encode_varint(number, &mut needle);
    let mut windows = world.bytes_sent_to(player).windows(needle.len());
    windows.any(|window| window == needle)
}

/// Runs a system once, in the next tick's `Update`. The world needs [`one_shot_systems`].
pub fn next_tick<M>(world: &mut TestWorld, system: impl IntoSystem<(), (), M> + 'static) {
    let id = world.world_mut().register_system(system);
    world.resource_mut::<Pending>().0.push(id);
}

#[derive(Resource, Default)]
struct Pending(Vec<bevy_ecs::system::SystemId>);

pub fn one_shot_systems() -> PluginSpec {
    fn run(world: &mut World) {
        for system in std::mem::take(&mut world.resource_mut::<Pending>().0) {
            world.run_system(system).unwrap();
        }
    }
    plugin("one-shot", |app| {
        _ = app.init_resource::<Pending>().add_systems(Update, run)
    })
}

pub fn banner(text: &str) -> Banner {
    Banner { text: text.into() }
}

pub fn badge(text: &str) -> Badge {
    Badge { text: text.into() }
}

pub fn inventory(items: Vec<u8>) -> Inventory {
    Inventory { items }
}

pub fn gauge(level: f32, heat: f32, label: &str) -> Gauge {
    let label = label.into();
    Gauge { level, heat, label }
}

/// A world with one map, whose row in `worlds.csv` lists these plugins.
pub fn on_a_map_with(plugins: &str, world: TestWorld) -> TestWorld {
    let folder = tempfile::tempdir().unwrap();
    let csv = format!("name,kind,plugins\narena,public,{plugins}\n");
    std::fs::write(folder.path().join("worlds.csv"), csv).unwrap();
    world.on_assets(folder.path(), "arena")
}

/// A map with one winding corridor, so that a route search has to look at most of it.
pub fn serpentine(width: usize, height: usize) -> TestWorld {
    let row = |number: usize| match number % 4 {
        1 => format!("{}.", "#".repeat(width - 1)),
        3 => format!(".{}", "#".repeat(width - 1)),
        _ => ".".repeat(width),
    };
    TestWorld::new().on_drawing(&Vec::from_iter((0..height).map(row)).join("\n"))
}
