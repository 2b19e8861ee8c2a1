//! Gives a world that has made its last commit to another space, or takes it back.

use std::time::Duration;

use evershard_cluster::calls::{CallError, Failure};
use evershard_protocol::proto::{
    placement::{Arrival, HandOver, HandedOver, HostWorld, hosted},
    store::{CloseWorld, PlaceWorld, WorldRow},
};
use tokio::sync::oneshot;
use tracing::{info, warn};

use crate::{
    Space,
    handle::{Command, Handover},
};

/// The players stand still for this long if the other space does not answer.
const TARGET_TIMEOUT: Duration = Duration::from_secs(2);

/// Answers `HandOver`.
pub(crate) async fn begin(space: Space, call: HandOver) -> Result<HandedOver, Failure> {
    let id = call.world;
    let busy = || {
        Failure(format!(
            "world {id} is stopping, reloading or moving already"
        ))
    };
    let (answer, outcome) = oneshot::channel();
    (space.world_at(id, call.epoch).ok_or_else(busy)?)
        .command(Command::HandOver(Handover { call, answer }));
    outcome.await.map_err(|_| busy())?
}

impl Handover {
    /// Returns whether the other space runs the world. If not, the row names this space again,
    /// unless another has loaded the world meanwhile.
    pub async fn finish(self, space: &Space, tick_load: f64) -> bool {
        let outcome = match self.call.space {
            0 => self.close(space).await,
            _ => self.transfer(space, tick_load).await,
        };
        match &outcome {
            Ok(_) if self.call.space == 0 => info!("a world was saved and closed"),
            Ok(_) => info!(to = self.call.space, "a world was handed over"),
            Err(Failure(why)) => warn!(to = self.call.space, why, "a world was not handed over"),
        }
        let moved = outcome.is_ok();
        let _ = self.answer.send(outcome);
        moved
    }

    async fn close(&self, space: &Space) -> Result<HandedOver, Failure> {
        let close = CloseWorld {
            world: self.call.world,
            expected_epoch: self.call.epoch,
            keep_state: true,
        };
        match space.caller.call(&close).await?.world {
            None => Ok(HandedOver::default()),
            Some(_) => Err(Failure("it was taken over meanwhile".into())),
        }
    }

    async fn transfer(&self, space: &Space, tick_load: f64) -> Result<HandedOver, Failure> {
        let (world, epoch, there) = (self.call.world, self.call.epoch, self.call.space);
        let here = space.node.id().0;
        let row = self.place(space, here, epoch, there).await?;
        if row.is_none_or(|row| row.space != there) {
            return Err(Failure("it was closed or taken over meanwhile".into()));
        }
        let (target, host) = (
            space.caller.with_timeout(TARGET_TIMEOUT),
            HostWorld {
                world,
                epoch,
                linger_ms: Some(space.actors.linger.lock().as_millis() as u64),
                arrival: Some(Arrival {
                    from: here,
                    tick_load,
                }),
            },
        );
        let hosted = target.call_at(&self.call.address, &host).await;
        let (why, is_broken) = match hosted.map(|hosted| hosted.result) {
            Ok(Some(hosted::Result::Epoch(epoch))) => return Ok(HandedOver { epoch }),
            Ok(Some(hosted::Result::Broken(why))) => (why, true),
            Ok(_) => ("it takes no worlds".into(), false),
            Err(error) => (error.to_string(), false),
        };
        // A space that has raised the epoch keeps the world, unless it said that it cannot.
        if let Some(row) = self.place(space, there, epoch, here).await?
            && is_broken
        {
            self.place(space, there, row.epoch, here).await?;
        }
        Err(Failure(format!("space {there} did not load it: {why}")))
    }

    async fn place(
        &self,
        space: &Space,
        expected_space: u64,
        expected_epoch: u64,
        new_space: u64,
    ) -> Result<Option<WorldRow>, CallError> {
        let place = PlaceWorld {
            world: self.call.world,
            expected_space,
            expected_epoch,
            space: new_space,
            map_hash: 0,
        };
        Ok(space.caller.call(&place).await?.world)
    }
}
