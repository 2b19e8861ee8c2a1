//! What clients ask their characters to do.

use std::collections::BTreeMap;

use evershard_kernel::connections::Connections;
use evershard_protocol::{
    proto::{
        builtin::{MoveTo, MoveTo3d, Steer, Stop, WalkPath},
        world::problem,
    },
    terrain::{MAX_WAYPOINTS, PathError},
};

use crate::prelude::*;

/// What a character is doing. With nothing, it stands.
#[derive(Clone, Default, PartialEq)]
struct Intent(Option<Goal>, Option<Path>, Option<Steering>);

type Intents<'w, 's> = Query<'w, 's, AnyOf<(&'static Goal, &'static Path, &'static Steering)>>;

impl Intent {
    fn of(entity: Entity, intents: &Intents) -> Self {
        let (goal, path, steering) = intents.get(entity).unwrap_or_default();
        Self(goal.copied(), path.cloned(), steering.copied())
    }

    fn apply(&self, mut entity: EntityCommands) {
        entity.remove::<Moving>();
        self.0.map(|goal| entity.insert(goal).id());
        self.1.clone().map(|path| entity.insert(path).id());
        self.2.map(|steering| entity.insert(steering).id());
    }
}

/// This tick's moves, which gameplay may yet refuse. For each character: what it did before, and
/// what it has asked for, by the calls' numbers.
#[derive(Default)]
pub(super) struct Requested(BTreeMap<Entity, (Intent, BTreeMap<u64, (Origin, Intent)>)>);

table_resource!(Requested);

impl Requested {
    pub fn callers(&self) -> impl Iterator<Item = Entity> {
        self.0.keys().copied()
    }

    /// Forgets a character's calls of this tick, if it made any. Returns those that would move it.
    pub fn take_moves(&mut self, caller: Entity) -> Option<Vec<Origin>> {
        let (_, asked) = self.0.remove(&caller)?;
        let moves = asked
            .into_values()
            .filter(|(_, it)| *it != Intent::default());
        Some(moves.map(|(origin, _)| origin).collect())
    }
}

/// Of a character's moves in one tick, only the last counts.
fn apply_calls(
    (mut moves, mut paths): (OnDemandReader<Call<MoveTo>>, OnDemandReader<Call<WalkPath>>),
    (mut climbs, positions): (OnDemandReader<Call<MoveTo3d>>, Query<&Position>),
    (mut steers, mut stops): (OnDemandReader<Call<Steer>>, OnDemandReader<Call<Stop>>),
    (mut requested, current): (ResMut<Requested>, Intents),
    info: Res<WorldInfo>,
    mut ended: MessageWriter<WalkEnded>,
    mut commands: Commands,
) {
    let mut note = |caller: Entity, origin: Origin, intent: Intent| {
        let first = || (Intent::of(caller, &current), BTreeMap::new());
        let (_, asked) = requested.0.entry(caller).or_insert_with(first);
        asked.insert(origin.number, (origin, intent));
    };
    for call in moves.read() {
        let own = positions.get(call.caller).map_or(0.0, |it| it.y);
        let goal = Goal(info.terrain().footing(Point::xyz(call.x, own, call.z)));
        note(call.caller, call.origin, Intent(Some(goal), None, None));
    }
    for call in climbs.read() {
        let goal = Goal(Point::xyz(call.x, call.y, call.z));
        note(call.caller, call.origin, Intent(Some(goal), None, None));
    }
    for call in paths.read() {
        // One too many is enough to have it refused.
        let waypoints = call.waypoints.iter().take(MAX_WAYPOINTS + 1);
        let path = Path::new(waypoints.map(|it| Point::new(it.x, it.z)));
        note(call.caller, call.origin, Intent(None, Some(path), None));
    }
    for call in steers.read() {
        let (entity, direction) = (call.caller, Point::new(call.dx, call.dz));
        if !direction.is_finite() {
            let result = Err(PathError::NotFinite);
            ended.write(WalkEnded { entity, result });
        }
        let moves = direction.is_finite() && direction != Point::default();
        let steering = moves.then_some(Steering(direction));
        note(entity, call.origin, Intent(None, None, steering));
    }
    for call in stops.read() {
        note(call.caller, call.origin, Intent::default());
    }
    for (&entity, (_, asked)) in &requested.0 {
        if let Some((_, intent)) = asked.values().next_back() {
            intent.apply(commands.entity(entity));
        }
    }
}

/// A refused move is as if it had not come, unless gameplay has given one of its own since.
pub(super) fn undo_refused(
    (mut requested, current): (ResMut<Requested>, Intents),
    outgoing: Res<Outgoing>,
    mut commands: Commands,
) {
    for (entity, (before, asked)) in std::mem::take(&mut requested.0) {
        let mut newest_first = asked.values().rev();
        if let Some((origin, last)) = newest_first.next()
            && outgoing.has_refused(origin)
            && *last == Intent::of(entity, &current)
        {
            let allowed = newest_first.find(|(origin, _)| !outgoing.has_refused(origin));
            (allowed.map_or(&before, |(_, it)| it)).apply(commands.entity(entity));
        }
    }
}

/// Steering has no end of its own, and nobody is left to give it one.
fn stop_the_absent(
    mut gone: OnDemandReader<Disconnected>,
    mut leaving: OnDemandReader<Leaving>,
    mut requested: ResMut<Requested>,
    mut commands: Commands,
) {
    for gone in gone.read() {
        requested.0.remove(&gone.entity);
        commands
            .entity(gone.entity)
            .try_remove::<(Steering, Interrupted)>();
    }
    for leaving in leaving.read().filter(|it| it.cause != LeaveCause::Crossed) {
        commands.entity(leaving.entity).try_remove::<Moving>();
    }
}

pub(super) fn report_failures(
    mut ended: MessageReader<WalkEnded>,
    characters: Query<&Character>,
    mut connections: ResMut<Connections>,
) {
    for ended in ended.read() {
        if let (Err(error), Ok(character)) = (ended.result, characters.get(ended.entity))
            && error != PathError::Vetoed
        {
            connections.report(character.id(), problem::Kind::Movement, error.to_string());
        }
    }
}

pub(super) fn add(app: &mut App) {
    fn rules<T: Described>() -> RpcRules<T> {
        RpcRules::new().world_bound().movement()
    }
    app.init_resource::<Requested>()
        .accept_with(rules::<MoveTo>())
        .accept_with(rules::<WalkPath>())
        .accept_with(rules::<Steer>())
        .accept_with(rules::<Stop>())
        .add_systems(PreUpdate, (apply_calls, stop_the_absent).chain());
    // Elsewhere it would get past gameplay that refuses only the other moves.
    match super::grounding::is_3d(app) {
        true => _ = app.accept_with(rules::<MoveTo3d>()),
        false => evershard_kernel::add_on_demand::<Call<MoveTo3d>>(app),
    }
}
