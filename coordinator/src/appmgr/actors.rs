//! Loads actors: when a space asks for one, and when the store has a letter or an alarm that is due.
//!
//! Spaces close their own idle actors, and actors are in no round of reconciling.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use evershard_cluster::{
    calls::{CallError, Failure},
    single_flight::SingleFlight,
};
use evershard_protocol::{
    actors::{Actor, kind_of_plugin, map_of_kind},
    ids::WorldId,
    proto::{
        actors::{list_actors::Filter, *},
        node::MapVersion,
        placement::Placed,
        store::WorldRow,
    },
};
use futures_util::future::join_all;
use tokio::time::sleep;
use tracing::debug;

use super::{
    closing::CloseReason,
    placement::{Outcome, PlaceError, Placement, unavailable},
    requirements::read_rules,
    spaces::Health,
};

const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
/// How many actors one sweep wakes, and how many may still be waking from earlier ones.
const SWEEP_ACTORS: usize = 500;
const ANNOUNCE_TIMEOUT: Duration = Duration::from_secs(1);
const ORPHAN_INTERVAL: Duration = Duration::from_secs(20);

pub fn start(placement: Arc<Placement>) {
    let (node, sweeper) = (placement.node.clone(), placement.clone());
    let waking = SingleFlight::new(&node);
    node.spawn(async move {
        let mut after = None;
        loop {
            sleep(SWEEP_INTERVAL).await;
            match sweep(&sweeper, &waking, after.clone()).await {
                Ok(last) => after = last,
                Err(error) => debug!(%error, "the store was not swept for actors"),
            }
        }
    });
    node.spawn(async move {
        loop {
            sleep(ORPHAN_INTERVAL).await;
            if let Err(error) = close_orphans(&placement).await {
                debug!(%error, "the actors of dead spaces were not closed");
            }
        }
    });
}

/// Nudges can be lost, so this is what guarantees delivery. It returns where the next sweep goes on,
/// so that actors which cannot load hold up no others.
async fn sweep(
    placement: &Arc<Placement>,
    waking: &SingleFlight<String, ()>,
    after: Option<DueActor>,
) -> Result<Option<DueActor>, CallError> {
    if waking.count() >= SWEEP_ACTORS {
        return Ok(after);
    }
    let list = ListDueActors {
        now: placement.node.cluster_time().as_millis() as u64,
        after,
        limit: SWEEP_ACTORS as u32,
    };
    let due = placement.caller.call(&list).await?.actors;
    let last = due.last().filter(|_| due.len() == SWEEP_ACTORS).cloned();
    for DueActor { actor, .. } in due {
        let placement = placement.clone();
        drop(waking.join(actor.clone(), async move {
            if let Err(error) = wake(&placement, &actor).await {
                debug!(actor, %error, "an actor was not woken");
            }
        }));
    }
    Ok(last)
}

async fn wake(placement: &Arc<Placement>, actor: &str) -> Result<(), PlaceError> {
    let route = placement.find_actor(actor).await?;
    let nudge = Nudge {
        world: route.world,
        ..Nudge::default()
    };
    placement.caller.call_at(&route.address, &nudge).await?;
    Ok(())
}

/// Nothing depends on this but the rows: such an actor is loaded elsewhere when it is needed.
async fn close_orphans(placement: &Placement) -> Result<(), CallError> {
    let leased = placement.spaces.leases().await.into_iter();
    let leased: BTreeSet<_> = leased.map(|it| it.node).collect();
    let spaces = placement.caller.call(&ListActorSpaces {}).await?.spaces;
    for space in spaces.into_iter().filter(|it| !leased.contains(it)) {
        let rows = placement.actor_rows(Filter::Space(space)).await?;
        if let Some(first) = rows.first()
            && placement.spaces.health(first).await == Health::Dead
        {
            for row in &rows {
                placement.close(row, CloseReason::Unwanted).await?;
            }
        }
    }
    Ok(())
}

impl Placement {
    pub async fn answer_find_actor(self: Arc<Self>, request: FindActor) -> Result<Placed, Failure> {
        Ok(self.reply(self.find_actor(&request.actor).await))
    }

    /// Gets the actor at this address running.
    pub async fn find_actor(self: &Arc<Self>, address: &str) -> Outcome {
        let actor: Actor = address.parse()?;
        let key = (
            map_of_kind(actor.kind()),
            actor.key().to_owned(),
            BTreeSet::new(),
        );
        let found = self
            .finding
            .join(key, self.clone().bring_up_actor(actor))
            .await;
        found.unwrap_or_else(|_| Err(unavailable("appmgr is stopping")))
    }

    async fn bring_up_actor(self: Arc<Self>, actor: Actor) -> Outcome {
        let map = MapVersion {
            name: map_of_kind(actor.kind()),
            ..MapVersion::default()
        };
        // It can close before it is reached. The next round then opens it anew.
        for _ in 0..3 {
            let mut rows = self.actor_rows(Filter::Actor(actor.to_string())).await?;
            let (world, _turn) = match rows.pop() {
                Some(row) => (WorldId(row.id), None),
                None => {
                    // Before the row is made, so that a flood of addresses leaves none.
                    let turn = self.wait_to_load_actor().await?;
                    let world = self.open(&map, actor.key().to_owned(), None).await?;
                    (world, Some(turn))
                }
            };
            match self.located(world).await {
                Err(PlaceError::Closed) => {}
                outcome => return outcome,
            }
        }
        Err(PlaceError::Closed)
    }

    async fn actor_rows(&self, filter: Filter) -> Result<Vec<WorldRow>, CallError> {
        let filter = Some(filter);
        Ok(self.caller.call(&ListActors { filter }).await?.worlds)
    }

    /// The kinds that spaces or the store have plugins for.
    pub async fn actor_kinds(&self) -> Result<BTreeSet<String>, CallError> {
        let offers = self
            .spaces
            .leases()
            .await
            .into_iter()
            .filter_map(|it| it.offer);
        let stored = read_rules(&self.caller, "", 0).await?.rules;
        let plugins = offers
            .flat_map(|it| it.plugins)
            .chain(stored.into_iter().map(|it| it.name));
        Ok(plugins
            .filter_map(|it| kind_of_plugin(&it).map(str::to_owned))
            .collect())
    }

    /// Tells every space that the plugin rules have changed. One that misses it finds out by itself.
    pub async fn announce_rules(&self) -> Result<(), CallError> {
        let revision = self
            .caller
            .call(&ListActors::default())
            .await?
            .rules_revision;
        let (announce, spaces) = (AnnounceRules { revision }, self.spaces.leases().await);
        let caller = self.caller.with_timeout(ANNOUNCE_TIMEOUT);
        let calls = spaces
            .iter()
            .map(|it| caller.call_at(&it.address, &announce));
        join_all(calls).await;
        Ok(())
    }
}
