//! Whose record each ghost is: a neighbour's, nobody's just now, or from here on this region's own.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use evershard_protocol::{proto::world::ComponentType, wire::motion::Pose};

use crate::{
    prelude::*,
    replication::{
        hot::GONE,
        records::{NOBODY, Records},
        registry::Registry,
    },
};

/// How long a ghost whose entity is crossing follows its course, and how long it waits in all.
const COASTING: Duration = Duration::from_millis(500);
const CROSSING_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Sources {
    /// One for each neighbour.
    pub all: Vec<Source>,
    /// By record: the ghosts that no neighbour sends just now.
    pub unclaimed: BTreeMap<u32, Unclaimed>,
    /// The registry's generation, which the types were matched with.
    pub generation: u64,
}

table_resource!(Sources);

/// A neighbour's stream, as far as it has been followed.
#[derive(Default)]
pub(super) struct Source {
    pub stream: u32,
    /// The number of its next update. `None` while it cannot be followed.
    pub next: Option<u64>,
    /// The stream of this region that the neighbour has said it cannot follow.
    pub complaint: u32,
    pub tick_offset: i64,
    /// By the neighbour's ids: this region's own type, if the two agree.
    pub types: BTreeMap<u32, Arc<ComponentType>>,
    /// The record in each slot, or [`NOBODY`].
    pub slots: Vec<u32>,
    /// By slot: the entities that it sends and that somebody else has too, as happens during a crossing.
    pub shadowed: BTreeMap<u32, StableId>,
}

pub(super) struct Unclaimed {
    /// The neighbour that has fallen silent or started again, if it is for that.
    pub from: Option<usize>,
    pub stands_at: u64,
    pub ends_at: u64,
}

impl Unclaimed {
    pub fn crossing(info: &WorldInfo) -> Self {
        Self {
            from: None,
            stands_at: info.tick() + info.ticks_in(COASTING),
            ends_at: info.tick() + info.ticks_in(CROSSING_TIMEOUT),
        }
    }
}

impl Sources {
    pub fn lost_stream(&self, neighbour: usize) -> u32 {
        let lost = self.all.get(neighbour).filter(|it| it.next.is_none());
        lost.map_or(0, |it| it.stream)
    }

    pub fn take_complaint(&mut self, neighbour: usize) -> u32 {
        (self.all.get_mut(neighbour)).map_or(0, |it| std::mem::take(&mut it.complaint))
    }
}

/// All that a change of a ghost touches.
pub(super) struct GhostWriter<'a> {
    pub sources: &'a mut Sources,
    pub table: &'a mut GhostTable,
    pub records: &'a mut Records,
    pub boxes: &'a mut Boxes,
    pub info: &'a mut WorldInfo,
    /// Whether an obstacle has been laid over the terrain.
    pub has_new_obstacle: bool,
}

impl GhostWriter<'_> {
    pub fn insert(&mut self, record: u32, ghost: Ghost) {
        let index = record as usize;
        if self.table.by_record.len() <= index {
            self.table.by_record.resize(index + 1, None);
        }
        self.table.records.insert(ghost.id, record);
        self.table.by_record[index] = Some(ghost);
        self.move_obstacle(None, record);
    }

    /// Replaces a ghost's obstacle on the terrain with the one that it has now.
    pub fn move_obstacle(&mut self, before: Option<Blocks>, record: u32) {
        let now = self.table.at(record).and_then(Ghost::get::<Blocks>);
        if before != now {
            let terrain = self.info.terrain_mut();
            before.inspect(|it| terrain.remove_obstacle(it.obstacle()));
            now.inspect(|it| terrain.add_obstacle(it.obstacle()));
            self.has_new_obstacle |= now.is_some();
            if self.info.map().mesh.is_some() {
                before.inspect(|it| self.boxes.remove(Blocker::Ghost(record), it.obstacle()));
                now.inspect(|it| self.boxes.add(Blocker::Ghost(record), it.obstacle()));
            }
        }
    }

    /// Takes a ghost from the neighbour that sends it. If that has yet to say so, its slot is shadowed.
    pub fn take_from_source(&mut self, record: u32, is_shadowed: bool) {
        self.sources.unclaimed.remove(&record);
        if let Some(ghost) = self.table.at_mut(record)
            && let Some((neighbour, slot)) = ghost.source.take()
        {
            let source = &mut self.sources.all[neighbour];
            source.slots[slot as usize] = NOBODY;
            source
                .shadowed
                .extend(is_shadowed.then_some((slot, ghost.id)));
        }
    }

    /// Leaves the record as it is.
    pub fn remove(&mut self, record: u32, is_shadowed: bool) {
        self.take_from_source(record, is_shadowed);
        if let Some(ghost) = self.table.by_record[record as usize].take() {
            self.table.records.remove(&ghost.id);
            self.records.teams_changed |= ghost.is_character() && ghost.team.is_some();
            self.move_obstacle(ghost.get(), record);
        }
    }

    pub fn despawn(&mut self, record: u32) {
        self.remove(record, false);
        self.records.mark_despawned(record);
    }

    #[inline]
    pub fn place(&mut self, record: u32, pose: Option<Pose>) {
        self.records.place(record, pose.map(|it| it.point()));
        if let Some(ghost) = self.table.at_mut(record) {
            ghost.position = pose.map(|it| it.point().into());
            ghost.facing.yaw = pose.map_or(0.0, |it| it.yaw);
        }
    }

    /// Makes a ghost of the record of an entity that has left for another region.
    fn keep_departed(&mut self, id: StableId, registry: &Registry) {
        let Some(index) = self
            .records
            .find_id(id)
            .filter(|&it| !self.records.hot.is(it, GONE))
        else {
            return;
        };
        // It has gone again before it could take its ghost's record.
        if self.table.at(index).is_some() {
            self.remove(index, true);
        }
        self.records.set_entity(index, None);
        let record = &self.records.records[index as usize];
        let components = record.values.iter().filter_map(|value| {
            Some(GhostComponent {
                listed: registry
                    .component_types()
                    .find(|it| it.id == value.component)?
                    .into(),
                bytes: value.bytes.clone()?.into(),
            })
        });
        let ghost = Ghost {
            id,
            position: self.records.hot.point(index).map(Position::from),
            owner: record.relations.owner.map(Owner),
            team: record.relations.team.clone(),
            components: components.collect(),
            ..Ghost::default()
        };
        self.insert(index, ghost);
        (self.sources.unclaimed).insert(index, Unclaimed::crossing(self.info));
    }
}

/// Before anything else would take an entity that has left for a despawned one, or one that has
/// come for a new one.
pub(super) fn follow_crossings(
    (mut sources, mut table, mut records): (ResMut<Sources>, ResMut<GhostTable>, ResMut<Records>),
    (mut info, mut borders, registry): (ResMut<WorldInfo>, ResMut<Borders>, Res<Registry>),
    mut boxes: ResMut<Boxes>,
    arrived: Query<(Entity, &Identified), Added<Identified>>,
) {
    let mut writer = GhostWriter {
        sources: &mut sources,
        table: &mut table,
        records: &mut records,
        boxes: &mut boxes,
        info: info.bypass_change_detection(),
        has_new_obstacle: false,
    };
    for id in borders.departed.drain(..) {
        writer.keep_departed(id, &registry);
    }
    for (entity, Identified(id)) in &arrived {
        if let Some(&record) = writer.table.records.get(id) {
            writer.remove(record, true);
            writer.records.set_entity(record, Some(entity));
        }
    }
}
