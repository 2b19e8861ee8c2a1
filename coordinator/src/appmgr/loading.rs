//! Getting an open world to run: on its own space if that lives, and otherwise on another.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use evershard_cluster::{
    calls::{CallError, Failure},
    single_flight::SharedResult,
};
use evershard_protocol::{
    ids::{Epoch, NodeId, WorldId},
    proto::{
        node::Route,
        placement::*,
        store::{PlaceWorld, WorldRow},
    },
    rate::RateLimiter,
};
use evershard_transport::Backoff;
use parking_lot::Mutex;
use tokio::{
    sync::SemaphorePermit,
    time::{Instant, sleep, timeout},
};
use tracing::{Instrument, error_span};

use super::{
    closing::CloseReason,
    history::COMMIT_TIMEOUT,
    map_versions::PlacementCause,
    moves::MoveCause,
    placement::{Outcome, PlaceError, Placement, unavailable},
    requirements::{Mismatch, NoSpace, Requirements},
    spaces::Health,
};

/// Shorter than a caller's own timeout, so that the caller gets the reason.
const TIMEOUT: Duration = Duration::from_secs(8);
const FIRST_RETRY: Duration = Duration::from_millis(20);
/// The longest pause between two looks at a space that does not answer.
const WATCH_INTERVAL: Duration = Duration::from_millis(250);
/// How long a wanted world stays with a space that has a lease and cannot be dialled. Longer than a
/// lease lasts, so that one which has simply died is found dead first.
const UNREACHABLE_TIMEOUT: Duration = Duration::from_secs(3);
/// A load that the rate limit would delay for longer is refused.
const MAX_LOAD_DELAY: Duration = Duration::from_secs(5);

/// How one `HostWorld` ended.
enum Attempt {
    Running(Route),
    /// The row is to be read again, after a pause.
    Retry(String),
    SpaceDead,
    /// The space has a lease, and cannot be dialled: it is cut off, or advertises a wrong address.
    Unreachable(String),
    /// The space takes no worlds.
    Declined,
    /// The space has given the world up, because its tick does not end.
    Hung,
    /// The world would not load.
    Broken(String),
}

impl Placement {
    pub async fn answer_locate(self: Arc<Self>, request: LocateWorld) -> Result<Placed, Failure> {
        Ok(self.reply(match WorldId::from_field(request.world) {
            Some(world) => self.locate(world).await?,
            None => Err(PlaceError::Closed),
        }))
    }

    /// Starts getting a world to run. The work goes on whether or not anyone waits for it.
    pub fn locate(self: &Arc<Self>, world: WorldId) -> SharedResult<Outcome> {
        let placement = self.clone();
        let work = async move {
            let mut obstacle = String::from("its space did not answer");
            let outcome = timeout(TIMEOUT, placement.bring_up(world, &mut obstacle)).await;
            let late = |_| unavailable(&format!("world {world} did not start: {obstacle}"));
            outcome.map_err(late)?
        };
        let span = error_span!(parent: self.node.span(), "world", %world);
        self.locating.join(world, work.instrument(span))
    }

    /// Calls [`Self::locate`], and waits.
    pub async fn located(self: &Arc<Self>, world: WorldId) -> Outcome {
        let outcome = self.locate(world).await;
        outcome.unwrap_or_else(|_| Err(unavailable("appmgr is stopping")))
    }

    /// Each round starts from the row, since other appmgrs may be loading the same world.
    async fn bring_up(&self, world: WorldId, obstacle: &mut String) -> Outcome {
        let mut backoff = Backoff::new(&self.node.random, FIRST_RETRY, WATCH_INTERVAL);
        let (mut passed_rate_limit, mut _turn) = (false, None);
        // The space that was last asked to load it, and the epoch before that.
        let mut asked = None;
        // The space that has refused every dial since then.
        let mut unreachable = None;
        loop {
            let row = self.loadable_row(world).await?;
            if row.epoch == 0 && asked.is_none() && self.move_to_its_plugins(&row).await? {
                continue;
            }
            let (space, epoch) = (NodeId(row.space), Epoch(row.epoch));
            let runs = self.histories.last_ran(world) == Some((space, epoch));
            let attempt = match self.spaces.health(&row).await {
                Health::Alive(address) => {
                    if !runs && !passed_rate_limit {
                        match (row.actor(), row.epoch) {
                            (None, _) => self.wait_for_load_rate(&self.load_rate).await?,
                            // It has waited to be opened.
                            (Some(_), 0) => {}
                            (Some(_), _) => _turn = Some(self.wait_to_load_actor().await?),
                        }
                        passed_rate_limit = true;
                    }
                    asked = asked
                        .filter(|&(last, _)| last == space)
                        .or(Some((space, epoch)));
                    self.host(&row, address).await
                }
                Health::Dead if self.histories.runs_elsewhere(&row) => {
                    return Err(PlaceError::RunsElsewhere(space));
                }
                Health::Dead => Attempt::SpaceDead,
                Health::Unknown => Attempt::Retry("the directory is unavailable".into()),
            };
            let unreachable_before = unreachable.take().filter(|&(last, _)| last == space);
            let cause = match attempt {
                Attempt::Running(route) => {
                    self.started(row, &route).await;
                    return Ok(route);
                }
                Attempt::Retry(why) => {
                    *obstacle = why;
                    backoff.wait().await;
                    continue;
                }
                Attempt::Unreachable(why) => {
                    *obstacle = why;
                    let since = unreachable_before.map_or_else(Instant::now, |(_, since)| since);
                    // If no other answers either, it may be this appmgr that is cut off.
                    if since.elapsed() < UNREACHABLE_TIMEOUT || !self.spaces.another_answers(space)
                    {
                        unreachable = Some((space, since));
                        backoff.wait().await;
                        continue;
                    }
                    "unreachable"
                }
                Attempt::SpaceDead => {
                    // The death counts against the world only if that space had loaded it.
                    let was_read =
                        asked.is_some_and(|(last, before)| last == space && before < epoch);
                    if runs || was_read {
                        self.histories.count_death(world, space);
                    }
                    "dead"
                }
                Attempt::Declined => {
                    // Its lease may not say so yet, and then it can be chosen again.
                    *obstacle = "its space takes no worlds".into();
                    backoff.wait().await;
                    "declined"
                }
                Attempt::Hung => {
                    self.histories.count_hang(world, space);
                    backoff.wait().await;
                    "hung"
                }
                Attempt::Broken(why) => {
                    self.histories.count_failed_load(world, space, why);
                    "failed_load"
                }
            };
            // A failed load has raised the epoch, which the move compares.
            let now = self.loadable_row(world).await?;
            if now.space == row.space {
                self.move_elsewhere(&now, cause).await?;
            }
        }
    }

    /// The turn is to be held until the actor runs.
    pub async fn wait_to_load_actor(&self) -> Result<SemaphorePermit<'_>, PlaceError> {
        let turn = timeout(MAX_LOAD_DELAY, self.actor_loads.acquire()).await;
        let turn = turn.ok().and_then(Result::ok);
        let turn = turn.ok_or_else(|| unavailable("too many actors are waiting to load"))?;
        self.wait_for_load_rate(&self.actor_load_rate).await?;
        Ok(turn)
    }

    async fn wait_for_load_rate(&self, rate: &Mutex<RateLimiter>) -> Result<(), PlaceError> {
        let delay = {
            let (mut rate, now) = (rate.lock(), self.started_at.elapsed());
            let delay = rate.delay(1, now);
            if delay > MAX_LOAD_DELAY {
                return Err(unavailable("too many worlds are waiting to load"));
            }
            rate.spend(1, now);
            delay
        };
        if !delay.is_zero() {
            sleep(delay).await;
        }
        Ok(())
    }

    /// Reads a world's row, and closes the world instead if it takes its spaces down.
    async fn loadable_row(&self, world: WorldId) -> Result<WorldRow, PlaceError> {
        loop {
            let row = self.row(world).await?.ok_or(PlaceError::Closed)?;
            let Some(why) = self.histories.why_fatal(world) else {
                return Ok(row);
            };
            if self.close(&row, CloseReason::Broken(&why)).await? {
                return Err(PlaceError::Broken(why));
            }
        }
    }

    /// A new world's space is chosen before the plugins that it inherits from the last are known.
    /// Returns whether it was moved to one that has them. If none has, it runs without.
    async fn move_to_its_plugins(&self, row: &WorldRow) -> Result<bool, CallError> {
        let needs = Requirements::of(&self.caller, row).await?;
        let lease = self.spaces.lease(NodeId(row.space)).await;
        if !lease.is_some_and(|lease| matches!(needs.check(&lease), Err(Mismatch::NoPlugin(_)))) {
            return Ok(false);
        }
        let version = self.version_choice(&row.map, row.map_hash, PlacementCause::Start);
        match self.spaces.choose(&needs, &version, &BTreeSet::new()).await {
            Ok(space) => self.place(row, space).await.map(|_| true),
            Err(_) => Ok(false),
        }
    }

    async fn host(&self, row: &WorldRow, address: String) -> Attempt {
        let host = HostWorld {
            world: row.id,
            epoch: row.epoch,
            linger_ms: Some(self.linger.as_millis() as u64),
            arrival: None,
        };
        let answer = tokio::select! {
            biased;
            answer = self.caller.call_at(&address, &host) => answer,
            () = self.spaces.until_dead(NodeId(row.space)) => {
                return Attempt::Retry("its space died".into());
            }
        };
        match answer.map(|hosted| hosted.result) {
            Ok(Some(hosted::Result::Epoch(epoch))) => Attempt::Running(Route {
                world: row.id,
                epoch,
                space: row.space,
                address,
            }),
            Ok(Some(hosted::Result::Broken(why))) => Attempt::Broken(why),
            Ok(Some(hosted::Result::Declined(_))) => Attempt::Declined,
            Ok(Some(hosted::Result::Hung(_))) => Attempt::Hung,
            Ok(Some(hosted::Result::NotMine(_)) | None) => {
                Attempt::Retry("its space disowned it".into())
            }
            Err(error @ CallError::Unreachable(_)) => Attempt::Unreachable(error.to_string()),
            Err(error) => Attempt::Retry(error.to_string()),
        }
    }

    /// Closes the world instead if every space has failed to load it, or none can take it.
    async fn move_elsewhere(&self, row: &WorldRow, cause: &'static str) -> Result<(), PlaceError> {
        let world = WorldId(row.id);
        let needs = Requirements::of(&self.caller, row).await?;
        let version = self.version_choice(&row.map, row.map_hash, self.histories.cause(world));
        let mut avoid = self.histories.failed_on(world);
        avoid.insert(NodeId(row.space));
        let space = match self.spaces.choose(&needs, &version, &avoid).await {
            Ok(space) => space,
            Err(why) => return Err(self.wait_or_close(row, why).await?),
        };
        if avoid.contains(&space)
            && let Some(why) = self.histories.why_unloadable(world)
            && self.close(row, CloseReason::Broken(&why)).await?
        {
            return Err(PlaceError::Broken(why));
        }
        self.histories.found_space(world);
        if self.place(row, space).await? {
            self.metrics.takeovers.count(cause);
            self.moves.note(row, space.0, MoveCause::Takeover(cause));
        }
        Ok(())
    }

    /// Returns what to tell those who want a world that no space can take.
    async fn wait_or_close(&self, row: &WorldRow, why: NoSpace) -> Result<PlaceError, CallError> {
        let is_unlisted = match self.map(&row.map).await {
            Ok(map) => map.dungeon != row.dungeon,
            Err(error) => matches!(error, PlaceError::NoSuchMap(_)),
        };
        let has_waited = self.histories.homeless_for(WorldId(row.id)) >= self.homeless_timeout;
        let has_stopped = self.histories.unchanged_for(row) >= COMMIT_TIMEOUT;
        let reason = if is_unlisted {
            CloseReason::MapUnlisted
        } else {
            CloseReason::NoSpace
        };
        if has_stopped && (is_unlisted || has_waited) && self.close(row, reason).await? {
            return Ok(PlaceError::Homeless(why));
        }
        Ok(why.into())
    }

    /// Returns whether the world has moved there.
    async fn place(&self, row: &WorldRow, space: NodeId) -> Result<bool, CallError> {
        let place = PlaceWorld {
            world: row.id,
            expected_space: row.space,
            expected_epoch: row.epoch,
            space: space.0,
            ..PlaceWorld::default()
        };
        let placed = self.caller.call(&place).await?.world;
        Ok(placed.is_some_and(|placed| placed.space == space.0 && placed.space != row.space))
    }
}
