//! Gives a world that has made its last commit to another space, or takes it back.

use std::{sync::Arc, time::Duration};

use evershard_cluster::calls::{CallError, Failure};
use evershard_protocol::{
    ids::WorldId,
    proto::{
        placement::{HandOver, HandedOver, HostWorld, hosted},
        store::{PlaceWorld, WorldRow},
    },
};
use tokio::sync::oneshot;
use tracing::{info, warn};

use super::{Shared, driver::Command};

/// The players stand still for this long if the other space does not answer.
const TARGET_TIMEOUT: Duration = Duration::from_secs(2);

/// A `HandOver` call that awaits its answer.
pub(super) struct Handover {
    call: HandOver,
    answer: oneshot::Sender<Result<HandedOver, Failure>>,
}

/// Answers `HandOver`.
pub(super) async fn begin(shared: Arc<Shared>, call: HandOver) -> Result<HandedOver, Failure> {
    let id = WorldId(call.world);
    let busy = || {
        Failure(format!(
            "world {id} is stopping, reloading or moving already"
        ))
    };
    let world = shared.world(id).filter(|world| world.epoch.0 == call.epoch);
    let (answer, outcome) = oneshot::channel();
    world
        .ok_or_else(busy)?
        .command(Command::HandOver(Handover { call, answer }));
    outcome.await.map_err(|_| busy())?
}

impl Handover {
    /// Returns whether the other space runs the world. If not, the row names this space again,
    /// unless another has loaded the world meanwhile.
    pub async fn finish(self, shared: &Shared) -> bool {
        let outcome = self.transfer(shared).await;
        match &outcome {
            Ok(_) => info!(to = self.call.space, "a world was handed over"),
            Err(Failure(why)) => warn!(to = self.call.space, why, "a world was not handed over"),
        }
        let moved = outcome.is_ok();
        let _ = self.answer.send(outcome);
        moved
    }

    async fn transfer(&self, shared: &Shared) -> Result<HandedOver, Failure> {
        let HandOver {
            world,
            epoch,
            space: there,
            ..
        } = self.call;
        let here = shared.node.id().0;
        let row = self.place(shared, here, epoch, there).await?;
        if row.is_none_or(|row| row.space != there) {
            return Err(Failure("it was closed or taken over meanwhile".into()));
        }
        let (target, host) = (
            shared.caller.with_timeout(TARGET_TIMEOUT),
            HostWorld { world, epoch },
        );
        let hosted = target.call_at(&self.call.address, &host).await;
        let (why, is_broken) = match hosted.map(|hosted| hosted.result) {
            Ok(Some(hosted::Result::Epoch(epoch))) => return Ok(HandedOver { epoch }),
            Ok(Some(hosted::Result::Broken(why))) => (why, true),
            Ok(_) => ("it takes no worlds".into(), false),
            Err(error) => (error.to_string(), false),
        };
        // A space that has raised the epoch keeps the world, unless it said that it cannot.
        if let Some(row) = self.place(shared, there, epoch, here).await?
            && is_broken
        {
            self.place(shared, there, row.epoch, here).await?;
        }
        Err(Failure(format!("space {there} did not load it: {why}")))
    }

    async fn place(
        &self,
        shared: &Shared,
        expected_space: u64,
        expected_epoch: u64,
        space: u64,
    ) -> Result<Option<WorldRow>, CallError> {
        let place = PlaceWorld {
            world: self.call.world,
            expected_space,
            expected_epoch,
            space,
            map_hash: 0,
        };
        Ok(shared.caller.call(&place).await?.world)
    }
}
