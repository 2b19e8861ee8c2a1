//! The calls that read a layout and change it.

use evershard_protocol::{
    proto::{
        layout::{layout_change::Step, *},
        store::CloseWorld,
    },
    regions::{RegionGrid, TRANSFERS_PREFIX},
};

use super::{entities::Change, resources, stored::*};
use crate::{Result, Tables, records::*, rules::worlds};

const STEPS_PER_TRANSACTION: usize = 16;

pub async fn read(tx: &mut dyn Tables, request: ReadLayout) -> Result<Layout> {
    Ok(get(tx, &request.map, LAYOUT).await?.unwrap_or_default())
}

pub async fn begin(tx: &mut dyn Tables, request: BeginLayoutChange) -> Result<Layout> {
    let BeginLayoutChange { map, regions } = request;
    tx.lock_rules().await?;
    let layout: Layout = get(tx, &map, LAYOUT).await?.unwrap_or_default();
    if layout.change.is_some() || RegionGrid::same_squares(layout.regions, regions) {
        return Ok(layout);
    }
    let change = Some(LayoutChange {
        former: layout.regions,
        ..LayoutChange::default()
    });
    let mut former: FormerWorlds = get(tx, &map, FORMER_WORLDS).await?.unwrap_or_default();
    former.generation += 1;
    put(tx, &map, FORMER_WORLDS, &former).await?;
    let layout = Layout { regions, change };
    put(tx, &map, LAYOUT, &layout).await?;
    Ok(layout)
}

pub async fn proceed(tx: &mut dyn Tables, request: ContinueLayoutChange) -> Result<Layout> {
    let map = request.map.as_str();
    tx.lock_rules().await?;
    let mut layout: Layout = get(tx, map, LAYOUT).await?.unwrap_or_default();
    let Some(progress) = layout.change.clone() else {
        return Ok(layout);
    };
    // One to a transaction, since each locks its own players' accounts in order.
    let mut open = tx.open_worlds(WorldFilter::OfMap(map)).await?.into_values();
    if let Some(world) = open.find(|it| !it.dungeon) {
        let close = CloseWorld {
            world: world.id.0,
            expected_epoch: world.epoch.0,
            keep_state: true,
        };
        return worlds::close(tx, close).await.map(|_| layout);
    }
    let mut change = Change {
        map,
        regions: layout.regions,
        former: get(tx, map, FORMER_WORLDS).await?.unwrap_or_default(),
        progress,
    };
    let mut is_done = false;
    for _ in 0..STEPS_PER_TRANSACTION {
        is_done = is_done || change.step(tx).await?;
    }
    layout.change = Some(change.progress).filter(|_| !is_done);
    put(tx, map, FORMER_WORLDS, &change.former).await?;
    put(tx, map, LAYOUT, &layout).await?;
    Ok(layout)
}

impl Change<'_> {
    /// Returns whether the change is complete.
    async fn step(&mut self, tx: &mut dyn Tables) -> Result<bool> {
        let key = self.key(self.progress.instance.clone());
        let next = match self.progress.step() {
            Step::Choose => {
                let Some(instance) = tx.next_instance(&key).await? else {
                    let [from, to] = [self.progress.former, self.regions].map(main_instance);
                    resources::hand_down(tx, &self.key(from), &self.key(to)).await?;
                    return Ok(true);
                };
                (self.progress.instance, self.progress.next_entity) = (instance, 0);
                self.first_step()
            }
            Step::Note if !self.note_page(tx, &key).await? => Step::Note,
            Step::Note => Step::Move,
            Step::Move if !self.move_page(tx, &key).await? => Step::Move,
            Step::Move => Step::Choose,
        };
        self.progress.set_step(next);
        Ok(false)
    }

    fn first_step(&self) -> Step {
        let receiver = self.progress.instance.strip_prefix(TRANSFERS_PREFIX);
        let instance = receiver.unwrap_or(&self.progress.instance);
        if !is_part_of(self.progress.former, instance) || is_part_of(self.regions, instance) {
            return Step::Choose;
        }
        receiver.map_or(Step::Note, |_| Step::Move)
    }
}
