//! Moving a running world to another space. Its own space does the steps, in `HandOver`, so that
//! an appmgr which dies halfway leaves nothing undone.

use std::sync::Arc;

use evershard_cluster::calls::{CallError, Failure};
use evershard_protocol::{
    ids::{NodeId, WorldId},
    proto::{
        node::{Lease, Route},
        placement::{HandOver, MigrateWorld, Placed, placed},
        store::WorldRow,
    },
};
use tokio::time::Instant;

use super::{
    map_versions::PlacementCause,
    moves::MoveCause,
    placement::{PlaceError, Placement},
    requirements::{Mismatch, Requirements},
};

#[derive(Debug, thiserror::Error)]
pub enum MigrateError {
    #[error("there is no open world {0}")]
    NoSuchWorld(WorldId),
    #[error("there is no space {0}")]
    NoSuchSpace(NodeId),
    #[error("space {0} {1}")]
    Mismatch(NodeId, Mismatch),
    #[error("the world was not moved: {0}")]
    NotMoved(CallError),
    #[error(transparent)]
    Place(#[from] PlaceError),
    #[error(transparent)]
    Call(#[from] CallError),
}

impl Placement {
    pub async fn answer_migrate(self: Arc<Self>, request: MigrateWorld) -> Result<Placed, Failure> {
        let (world, from) = (WorldId(request.world), NodeId(request.from));
        let (row, needs) = self.row_and_needs(world).await?;
        if row.space != from.0 {
            return Ok(self.reply(self.locate(world).await?));
        }
        let version = self.version_choice(&row.map, row.map_hash, PlacementCause::Drain);
        let cause = match request.retiring {
            true => MoveCause::Shrink,
            false => MoveCause::Drain,
        };
        match self.spaces.choose_other(&needs, &version, from).await {
            Ok(target) => Ok(self.reply(Ok(self.hand_over(row, target, cause).await?))),
            Err(why) => Ok(Placed {
                result: placed::Result::NowhereElse.into(),
                message: why.to_string(),
                route: None,
            }),
        }
    }

    /// Returns once `space` runs the world.
    pub async fn migrate(
        self: &Arc<Self>,
        world: WorldId,
        space: NodeId,
    ) -> Result<Route, MigrateError> {
        let (row, needs) = self.row_and_needs(world).await?;
        let target = self.spaces.lease(space).await;
        let target = target.ok_or(MigrateError::NoSuchSpace(space))?;
        let fit = needs.check(&target);
        fit.map_err(|mismatch| MigrateError::Mismatch(space, mismatch))?;
        self.hand_over(row, target, MoveCause::Operator).await
    }

    pub async fn row_and_needs(
        &self,
        world: WorldId,
    ) -> Result<(WorldRow, Requirements), MigrateError> {
        let row = self.row(world).await?;
        let row = row.ok_or(MigrateError::NoSuchWorld(world))?;
        let needs = Requirements::of(&self.caller, &row).await?;
        Ok((row, needs))
    }

    async fn hand_over(
        self: &Arc<Self>,
        row: WorldRow,
        target: Lease,
        cause: MoveCause,
    ) -> Result<Route, MigrateError> {
        let source = self.located(WorldId(row.id)).await?;
        if source.space == target.node {
            return Ok(source);
        }
        self.hand_over_from(source, row, target, cause).await
    }

    /// Fails unless the world still runs at `source`, in that epoch.
    pub async fn hand_over_from(
        self: &Arc<Self>,
        source: Route,
        mut row: WorldRow,
        target: Lease,
        cause: MoveCause,
    ) -> Result<Route, MigrateError> {
        let world = WorldId(row.id);
        let call = HandOver {
            world: world.0,
            epoch: source.epoch,
            space: target.node,
            address: target.address.clone(),
        };
        let began = Instant::now();
        let answer = tokio::select! {
            biased;
            answer = self.caller.call_at(&source.address, &call) => answer,
            () = self.spaces.until_dead(NodeId(source.space)) => {
                Err(CallError::Failed("its space died".into()))
            }
        };
        let route = match answer {
            Ok(handed) => Route {
                world: world.0,
                epoch: handed.epoch,
                space: target.node,
                address: target.address,
            },
            // However far it got, the world has to run somewhere.
            Err(error) => match self.located(world).await {
                Ok(route) if route.space == target.node => route,
                _ => {
                    self.metrics.migrations.count("failed");
                    return Err(MigrateError::NotMoved(error));
                }
            },
        };
        self.metrics.migrations.count("moved");
        (self.metrics.migration_seconds).observe(began.elapsed().as_secs_f64());
        row.space = source.space;
        self.moves.note(&row, route.space, cause);
        self.started(row, &route).await;
        Ok(route)
    }
}
