use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use bytes::Bytes;
use prost::Name;
use serde_json::{Map, Value, json};

use super::{
    Event, Schema, Tables, WireError, delta,
    motion::{Course, Motion, Pose},
    obstacles::{BLOCKS, ViewedObstacles},
    packed::unpack,
    packet::{Entry, read_body},
    short_name,
};
use crate::{
    ids::{NetId, WorldId},
    proto::world::{self, Entered, Patch, Portal, Spawn},
    terrain::{Grid, Obstacle, Point, Terrain, TileRect},
};

/// No view holds more entities, which bounds what a server can make a client allocate.
const MAX_SLOTS: u32 = 1 << 20;
/// How many motions are kept of each entity, for drawing it slightly in the past.
const KEPT_MOTIONS: usize = 8;

/// In place of the slot of an entity that is among [`View::kept`].
const NO_SLOT: u32 = u32::MAX;

/// What one client sees of one world, or of a map in regions.
#[derive(Debug)]
pub struct View {
    entered: Entered,
    grid: Grid,
    /// Without obstacles.
    walls: Terrain,
    obstacles: ViewedObstacles,
    schema: Arc<Schema>,
    pub(super) tables: Tables,
    tick: u64,
    slots: Vec<Option<Secondary>>,
    slot_of: BTreeMap<NetId, u32>,
    /// Those from before a crossing, until the new region has sent them again.
    kept: BTreeMap<NetId, Secondary>,
    /// Added to the region's ticks, so that the view's go on across a crossing.
    tick_offset: u64,
}

/// A client's copy of an entity.
#[derive(Debug)]
struct Secondary {
    id: NetId,
    /// Anything older is about the slot's last occupant.
    spawned: u64,
    motion_tick: u64,
    /// Oldest first; empty if it has no position.
    motions: VecDeque<Motion>,
    /// By id. A removal is remembered, so no late value undoes it.
    components: BTreeMap<u32, Version>,
}

/// The latest that a client has heard of a component.
#[derive(Debug, Default)]
struct Version {
    tick: u64,
    value: Option<Bytes>,
    /// The bytes that a patch applies to, if they are not the value's.
    packed: Option<Box<[u8]>>,
    /// It is from before a crossing.
    is_kept: bool,
}

impl View {
    pub(super) fn new(entered: Entered, terrain: Terrain, tick: u64) -> Self {
        let (grid, walls) = with_portals(terrain, &entered.portals);
        Self {
            entered,
            obstacles: ViewedObstacles::over(walls.clone()),
            walls,
            grid,
            schema: Arc::default(),
            tables: Tables::default(),
            tick,
            slots: Vec::new(),
            slot_of: BTreeMap::new(),
            kept: BTreeMap::new(),
            tick_offset: 0,
        }
    }

    pub(super) fn set_terrain(&mut self, terrain: Terrain) {
        (self.grid, self.walls) = with_portals(terrain, &self.entered.portals);
        self.obstacles.lay_over(self.walls.clone());
    }

    /// The world's id. On a map in regions, it changes at each crossing.
    pub fn world(&self) -> WorldId {
        WorldId(self.entered.world)
    }

    /// The name of the world's map.
    pub fn map(&self) -> &str {
        &self.entered.map
    }

    /// The map's walls. On a 3D map, this is the open plane.
    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    /// The grid or the mesh, and over it the `Blocks` of every entity in view. Of a map in regions,
    /// or a very large mesh, it is the part round the character.
    pub fn terrain(&self) -> &Terrain {
        &self.obstacles.terrain
    }

    /// The map's portals that lead somewhere.
    pub fn portals(&self) -> &[Portal] {
        &self.entered.portals
    }

    /// Whether this is the first view since a teleport.
    #[doc(hidden)]
    pub fn follows_teleport(&self) -> bool {
        self.entered.teleported
    }

    /// Why a teleport brought the character here, if it was meant to lead somewhere else.
    pub fn teleport_failure(&self) -> Option<&str> {
        Some(self.entered.teleport_failure.as_str()).filter(|why| !why.is_empty())
    }

    /// The speed of the client's character when it entered, in units a second.
    pub fn speed(&self) -> f32 {
        self.entered.speed
    }

    /// The world's ticks a second.
    pub fn tick_hz(&self) -> u32 {
        self.entered.tick_hz
    }

    /// The latest tick that the client has heard of.
    pub fn tick(&self) -> u64 {
        self.tick
    }

    /// What the world's plugins replicate and accept.
    pub fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    /// The data tables that the game sends to clients.
    pub fn tables(&self) -> &Tables {
        &self.tables
    }

    /// The id of the client's own character.
    pub fn my_id(&self) -> NetId {
        NetId(self.entered.me)
    }

    /// The client's own character, unless the world does not replicate.
    pub fn me(&self) -> Option<EntityView<'_>> {
        self.entity(self.my_id())
    }

    /// An entity, if it is in view.
    pub fn entity(&self, id: NetId) -> Option<EntityView<'_>> {
        self.find(id, *self.slot_of.get(&id)?)
    }

    /// Every entity in view, by id.
    pub fn entities(&self) -> impl Iterator<Item = EntityView<'_>> {
        (self.slot_of.iter()).filter_map(|(&id, &slot)| self.find(id, slot))
    }

    /// Every `C` in view, with its entity.
    pub fn all<C: Name + Default>(&self) -> impl Iterator<Item = (EntityView<'_>, C)> {
        self.entities()
            .filter_map(|entity| Some((entity, entity.get()?)))
    }

    /// How many entities in view have a `C`.
    pub fn count<C: Name + Default>(&self) -> usize {
        self.all::<C>().count()
    }

    /// The whole view, with components under their short names.
    pub fn to_json(&self) -> Result<Value, WireError> {
        let entities = self.entities().map(|entity| entity.to_json());
        Ok(json!({
            "world": self.world(),
            "map": self.map(),
            "tick": self.tick,
            "me": self.my_id(),
            "entities": entities.collect::<Result<Vec<Value>, WireError>>()?,
        }))
    }

    fn find(&self, id: NetId, slot: u32) -> Option<EntityView<'_>> {
        let secondary = (slot == NO_SLOT).then(|| self.kept.get(&id)).flatten();
        (secondary.map(|secondary| EntityView {
            view: self,
            secondary,
        }))
        .or_else(|| self.at_slot(slot))
    }

    /// A tick of the world, as the view counts.
    pub(super) fn own_tick(&self, world_tick: u64) -> u64 {
        world_tick.wrapping_add(self.tick_offset)
    }

    /// The reverse, or 0 for one from before the world was loaded.
    #[doc(hidden)]
    pub fn world_tick(&self, own_tick: u64) -> u64 {
        (own_tick.wrapping_sub(self.tick_offset) as i64).max(0) as u64
    }

    /// Goes on in another region, whose tick `world_tick` is the last one's `former_tick`.
    pub(super) fn cross(
        &mut self,
        world: u64,
        (former_tick, world_tick): (u64, u64),
        listed: world::Schema,
        events: &mut VecDeque<Event>,
    ) {
        let tick = self.own_tick(former_tick).max(self.tick.saturating_add(1));
        (self.entered.world, self.tick_offset) = (world, tick.wrapping_sub(world_tick));
        self.kept
            .extend(self.slots.drain(..).flatten().map(|it| (it.id, it)));
        self.slot_of.values_mut().for_each(|slot| *slot = NO_SLOT);
        let before = self.schema.clone();
        if !before.lists(&listed) {
            self.schema = Arc::new(Schema::new(listed));
            events.push_back(Event::SchemaChanged);
        }
        for secondary in self.kept.values_mut() {
            for (id, known) in std::mem::take(&mut secondary.components) {
                let Some(name) = before
                    .component(id)
                    .map(|it| &it.name)
                    .filter(|_| known.value.is_some())
                else {
                    continue;
                };
                match self.schema.component_id(name) {
                    Some(id) => {
                        _ = secondary.components.insert(
                            id,
                            Version {
                                is_kept: true,
                                ..known
                            },
                        )
                    }
                    None => events.push_back(Event::Removed {
                        entity: secondary.id,
                        component: name.clone(),
                        tick,
                    }),
                }
            }
        }
    }

    /// The region has sent all that the client is to see there.
    pub(super) fn drop_kept(
        &mut self,
        tick: u64,
        events: &mut VecDeque<Event>,
    ) -> Result<(), WireError> {
        for entity in std::mem::take(&mut self.kept).into_keys() {
            self.slot_of.remove(&entity);
            self.obstacles.set(entity, None);
            events.push_back(Event::Despawned { entity, tick });
        }
        let mut unconfirmed = Vec::new();
        for (slot, secondary) in (0..).zip(&self.slots) {
            let components = secondary.iter().flat_map(|it| &it.components);
            unconfirmed.extend(
                components
                    .filter(|(_, it)| it.is_kept)
                    .map(|(&id, _)| (slot, id)),
            );
        }
        (unconfirmed.into_iter())
            .try_for_each(|(slot, id)| self.set_component(slot, id, None, tick, events))
    }

    fn at_slot(&self, slot: u32) -> Option<EntityView<'_>> {
        let secondary = self.slots.get(slot as usize)?.as_ref()?;
        Some(EntityView {
            view: self,
            secondary,
        })
    }

    pub(super) fn advance_to(&mut self, tick: u64) {
        self.tick = self.tick.max(tick);
    }

    pub(super) fn set_schema(
        &mut self,
        listed: world::Schema,
        tick: u64,
        events: &mut VecDeque<Event>,
    ) {
        let before = std::mem::replace(&mut self.schema, Arc::new(Schema::new(listed)));
        for secondary in self.slots.iter_mut().flatten() {
            for (&id, known) in &mut secondary.components {
                let removed = Version {
                    tick,
                    ..Version::default()
                };
                if self.schema.component(id).is_none()
                    && std::mem::replace(known, removed).value.is_some()
                    && let Some(component) = before.component(id)
                {
                    let (entity, component) = (secondary.id, component.name.clone());
                    events.push_back(Event::Removed {
                        entity,
                        component,
                        tick,
                    });
                }
            }
        }
        events.push_back(Event::SchemaChanged);
    }

    /// Returns its id, unless the view had it before a crossing.
    pub(super) fn spawn(&mut self, spawn: Spawn, tick: u64) -> Result<Option<NetId>, WireError> {
        let (id, index) = (NetId(spawn.id), spawn.slot as usize);
        if spawn.slot >= MAX_SLOTS
            || self.at_slot(spawn.slot).is_some()
            || self.slot_of.get(&id).is_some_and(|&slot| slot != NO_SLOT)
        {
            return Err(WireError(format!("entity {id} cannot take slot {index}")));
        }
        if self.slots.len() <= index {
            self.slots.resize_with(index + 1, || None);
        }
        let kept = self.kept.remove(&id);
        let is_new = kept.is_none();
        let (motions, components) = kept
            .map(|it| (it.motions, it.components))
            .unwrap_or_default();
        self.slots[index] = Some(Secondary {
            id,
            spawned: tick,
            motion_tick: 0,
            motions,
            components,
        });
        self.slot_of.insert(id, spawn.slot);
        Ok(is_new.then_some(id))
    }

    pub(super) fn despawn(&mut self, slot: u32) -> Option<NetId> {
        let id = self.slots.get_mut(slot as usize)?.take()?.id;
        self.slot_of.remove(&id);
        self.obstacles.set(id, None);
        Some(id)
    }

    /// Applies whatever in `body` is newer than what the view has, so it may be applied twice.
    pub(super) fn apply(
        &mut self,
        body: &[u8],
        tick: u64,
        report_motion: bool,
        events: &mut VecDeque<Event>,
    ) -> Result<(), WireError> {
        read_body(body, tick.wrapping_sub(self.tick_offset), |slot, entry| {
            let secondary = self.slots.get_mut(slot as usize).and_then(Option::as_mut);
            let Some(secondary) = secondary.filter(|secondary| secondary.spawned <= tick) else {
                return Ok(());
            };
            match entry {
                Entry::Motion(mut motion) => {
                    if let Some(motion) = &mut motion {
                        motion.shift(self.tick_offset as i64, &self.walls);
                    }
                    if secondary.set_motion(motion, tick) && report_motion {
                        let entity = secondary.id;
                        events.push_back(Event::Moved { entity, tick });
                    }
                    Ok(())
                }
                Entry::Component(id, value) => self.set_component(slot, id, value, tick, events),
            }
        })
    }

    /// Skips a patch whose base the view lacks: something newer has overtaken that.
    pub(super) fn patch(
        &mut self,
        patch: &Patch,
        tick: u64,
        events: &mut VecDeque<Event>,
    ) -> Result<(), WireError> {
        let base_tick = tick.checked_sub(patch.age).filter(|&base| base < tick);
        let base_tick = base_tick.ok_or_else(|| WireError("a patch has no base".into()))?;
        let secondary = self.at_slot(patch.slot).map(|entity| entity.secondary);
        let Some(base) = secondary.and_then(|it| it.as_sent(patch.component, base_tick)) else {
            return Ok(());
        };
        if patch.deltas.len() > delta::MAX_DELTAS {
            return Err(WireError("a patch has too many deltas".into()));
        }
        let value =
            (patch.deltas.iter()).try_fold(base.to_vec(), |old, it| delta::apply(&old, it))?;
        self.set_component(patch.slot, patch.component, Some(&value), tick, events)
    }

    fn set_component(
        &mut self,
        slot: u32,
        id: u32,
        value: Option<&[u8]>,
        tick: u64,
        events: &mut VecDeque<Event>,
    ) -> Result<(), WireError> {
        let secondary = self.slots.get_mut(slot as usize).and_then(Option::as_mut);
        let Some((secondary, component)) = secondary.zip(self.schema.component(id)) else {
            return Ok(());
        };
        let unpacked = value.map(|it| unpack(&component.packed, it)).transpose()?;
        let known = secondary.components.entry(id).or_default();
        if tick < known.tick {
            return Ok(());
        }
        let new = Version {
            tick,
            value: unpacked.map(Bytes::from),
            packed: value
                .filter(|_| !component.packed.is_empty())
                .map(Box::from),
            is_kept: false,
        };
        if std::mem::replace(known, new).value == known.value {
            return Ok(());
        }
        let entity = secondary.id;
        if component.name == BLOCKS {
            self.obstacles.set(entity, known.value.as_deref());
        }
        let component = component.name.clone();
        events.push_back(match value {
            Some(_) => Event::Changed {
                entity,
                component,
                tick,
            },
            None => Event::Removed {
                entity,
                component,
                tick,
            },
        });
        Ok(())
    }
}

impl Portal {
    /// Its box on a 3D map.
    #[doc(hidden)]
    pub fn solid(&self) -> Obstacle {
        let size = Point::xyz(self.width, self.rise, self.height);
        let centre = Point::xyz(
            self.x + size.x / 2.0,
            self.y + size.y / 2.0,
            self.z + size.z / 2.0,
        );
        Obstacle { centre, size }
    }
}

impl Secondary {
    /// Returns whether anything changed.
    fn set_motion(&mut self, motion: Option<Motion>, tick: u64) -> bool {
        if tick <= self.motion_tick {
            return false;
        }
        self.motion_tick = tick;
        let Some(motion) = motion else {
            return !std::mem::take(&mut self.motions).is_empty();
        };
        if self.motions.back() == Some(&motion) {
            return false;
        }
        if self.motions.len() == KEPT_MOTIONS {
            self.motions.pop_front();
        }
        self.motions.push_back(motion);
        true
    }

    /// A component's bytes as the world sent them, if they are of this tick.
    fn as_sent(&self, id: u32, tick: u64) -> Option<&[u8]> {
        let known = self.components.get(&id).filter(|it| it.tick == tick)?;
        known.packed.as_deref().or(known.value.as_deref())
    }
}

/// One entity of a [`View`].
#[derive(Clone, Copy)]
pub struct EntityView<'a> {
    view: &'a View,
    secondary: &'a Secondary,
}

impl<'a> EntityView<'a> {
    /// Its lasting id.
    pub fn id(&self) -> NetId {
        self.secondary.id
    }

    /// Its `C`, if it has one that this client may see.
    pub fn get<C: Name + Default>(&self) -> Option<C> {
        let mut components = self.components();
        let (_, bytes) = components.find(|(name, _)| {
            name.strip_suffix(C::NAME)
                .is_some_and(|package| package.trim_end_matches('.') == C::PACKAGE)
        })?;
        C::decode(bytes.clone()).ok()
    }

    /// Each component's full name and protobuf bytes.
    pub fn components(&self) -> impl Iterator<Item = (&'a str, &'a Bytes)> + use<'a> {
        let schema = &self.view.schema;
        self.secondary
            .components
            .iter()
            .filter_map(move |(&id, known)| {
                Some((schema.component(id)?.name.as_str(), known.value.as_ref()?))
            })
    }

    /// Its latest pose and course, as the world sent them.
    pub fn motion(&self) -> Option<&'a Motion> {
        self.secondary.motions.back()
    }

    /// Where it is at the view's latest tick, if it has a position.
    pub fn pose(&self) -> Option<Pose> {
        self.pose_at(self.view.tick as f64)
    }

    /// Where it is at a moment between ticks. For smooth drawing, ask a little in the past.
    pub fn pose_at(&self, tick: f64) -> Option<Pose> {
        let motions = &self.secondary.motions;
        let current = motions
            .iter()
            .rposition(|motion| motion.tick as f64 <= tick);
        let Some(current) = current else {
            return motions.front().map(|oldest| oldest.pose);
        };
        let motion = &motions[current];
        let elapsed = (tick - motion.tick as f64) as f32;
        Some(match (&motion.course, motions.get(current + 1)) {
            (Course::Unknown, Some(next)) => {
                // A long gap means that it stood still, and moved only at the end.
                let gap = next.tick.saturating_sub(motion.tick).max(1) as f32;
                let moving = if gap > KEPT_MOTIONS as f32 { 1.0 } else { gap };
                blend(
                    motion.pose,
                    next.pose,
                    ((elapsed - gap) / moving + 1.0).clamp(0.0, 1.0),
                )
            }
            _ => motion.pose_after(elapsed, &self.view.walls),
        })
    }

    fn to_json(self) -> Result<Value, WireError> {
        let mut components = Map::new();
        if let Some(pose @ Pose { x, y, z, yaw, .. }) = self.pose() {
            let [x, y, z, yaw] = [x, y, z, yaw].map(tidy);
            components.insert("Position".into(), json!({ "x": x, "y": y, "z": z }));
            components.insert("Facing".into(), json!({ "yaw": yaw }));
            if let Some([x, y, z, w]) = pose.orientation.map(|it| it.to_array().map(tidy)) {
                components.insert(
                    "Orientation".into(),
                    json!({ "x": x, "y": y, "z": z, "w": w }),
                );
            }
            if pose.flying {
                components.insert("Flying".into(), json!({}));
            }
        }
        for (name, bytes) in self.components() {
            components.insert(
                short_name(name).into(),
                self.view.schema.to_json(name, bytes)?,
            );
        }
        Ok(json!({ "id": self.id(), "components": components }))
    }
}

/// With its grid, which is the open plane if it is a mesh.
fn with_portals(terrain: Terrain, portals: &[Portal]) -> (Grid, Terrain) {
    let areas = portals
        .iter()
        .map(|it| TileRect::covering(it.x, it.z, it.width, it.height));
    match terrain {
        Terrain::Grid(grid) => {
            let grid = grid.with_portals(areas);
            (grid.clone(), grid.into())
        }
        Terrain::Mesh(mesh) => (
            Grid::open_plane(),
            mesh.with_portals(portals.iter().map(Portal::solid)).into(),
        ),
    }
}

fn blend(from: Pose, to: Pose, share: f32) -> Pose {
    use std::f32::consts::{PI, TAU};
    let between = |from: f32, to: f32| from + (to - from) * share;
    let turn = (to.yaw - from.yaw + PI).rem_euclid(TAU) - PI;
    Pose {
        x: between(from.x, to.x),
        y: between(from.y, to.y),
        z: between(from.z, to.z),
        yaw: (from.yaw + turn * share).rem_euclid(TAU),
        orientation: (to.orientation)
            .map(|to| from.orientation.map_or(to, |it| it.toward(to, share))),
        flying: to.flying,
    }
}

/// The double that prints as the float does.
fn tidy(float: f32) -> f64 {
    float.to_string().parse().unwrap_or_default()
}
