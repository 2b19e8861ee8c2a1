//! Starts one real role on a simulated machine.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use axum::{
    body::{Body, to_bytes},
    http::{Request, header::AUTHORIZATION},
};
use bytes::Bytes;
use evershard_cluster::node::Node;
use evershard_coordinator::{
    appmgr::{self, Appmgr},
    dbmgr,
};
use evershard_gateway::{
    game,
    login::{self, PasswordCost},
};
use evershard_protocol::{ids::StoreId, proto::node::Role};
use evershard_space::{GameSpec, Space, TickPool};
use evershard_store::MemoryStore;
use evershard_transport::Server;
use tower::ServiceExt;

use super::{
    Machine,
    infrastructure::{Infrastructure, active_faults::Incarnation, store::FaultyStore},
};

/// That of every simulated appmgr.
pub const ADMIN_TOKEN: &str = "the simulated admin token";

/// One start of a node on a machine.
#[derive(Clone)]
pub struct Process {
    /// Where it runs.
    pub machine: Machine,
    /// Its node. Killing that closes its links, which a crash of the machine does not.
    pub node: Node,
    pub(super) incarnation: Arc<Incarnation>,
    infrastructure: Arc<Infrastructure>,
}

impl Process {
    /// A node for the machine's role, which one of the `start_` methods then runs.
    pub fn new(infrastructure: &Arc<Infrastructure>, machine: Machine) -> Self {
        let role = match machine {
            Machine::Login(_) => Role::Login,
            Machine::Space(_) => Role::Space,
            Machine::Appmgr(_) => Role::Appmgr,
            Machine::Dbmgr(_) => Role::Dbmgr,
            _ => Role::Game,
        };
        let incarnation = Incarnation::new(machine);
        let node = Node::new(role, &infrastructure.environment_of(&incarnation));
        infrastructure.timeline.name(node.id(), machine);
        let infrastructure = infrastructure.clone();
        Self {
            machine,
            node,
            incarnation,
            infrastructure,
        }
    }

    /// Runs a login gateway, with the cheapest password hash.
    pub async fn start_login(&self) -> Result<login::Login> {
        let settings = login::Settings {
            password_cost: PasswordCost::LOWEST,
            ..Default::default()
        };
        Ok(login::start(self.node.clone(), self.bind()?, settings).await?)
    }

    /// Runs a game gateway.
    pub async fn start_game(&self, grace: Duration) -> Result<game::Game> {
        let settings = game::Settings {
            grace,
            ..Default::default()
        };
        Ok(game::start(self.node.clone(), self.bind()?, settings).await?)
    }

    /// Runs a space, whose every tick is shown to the checkers.
    pub async fn start_space(&self, mut game_spec: GameSpec, pool: TickPool) -> Result<Space> {
        let (probe, machine) = (self.infrastructure.probe.clone(), self.machine);
        game_spec.probe = Some(Arc::new(move |ticked| probe.visit(machine, ticked)));
        Ok(Space::start(self.node.clone(), game_spec, pool).await?)
    }

    /// Runs an appmgr that has the game's maps, and closes a world once it has been empty for `linger`.
    pub async fn start_appmgr(&self, game_spec: &GameSpec, linger: Duration) -> Result<Appmgr> {
        let settings = appmgr::Settings {
            admin_token: Some(ADMIN_TOKEN.into()),
            empty_world_linger: linger,
            ..Default::default()
        };
        let maps = game_spec.maps.list().clone();
        Ok(appmgr::start(self.node.clone(), maps, settings).await?)
    }

    /// Runs a dbmgr on the cluster's store, or on the empty store of another cluster.
    pub async fn start_dbmgr(&self, is_foreign: bool) -> Result<()> {
        let store = FaultyStore {
            tables: match is_foreign {
                true => MemoryStore::new(StoreId(2)),
                false => self.infrastructure.tables.lock().clone(),
            },
            is_foreign,
            machine: self.machine,
            faults: self.infrastructure.faults.clone(),
            checks: self.infrastructure.checks.clone(),
        };
        dbmgr::join(self.node.clone(), Arc::new(store)).await?;
        Ok(())
    }

    fn bind(&self) -> Result<Server> {
        let sockets = self.infrastructure.udp.of(&self.incarnation);
        Ok(Server::bind(
            &*sockets,
            ([0; 4], 7451).into(),
            &self.node.random,
        )?)
    }
}

/// Sends the admin API a request such as `PUT /plugins/chat`, and returns the status and the body.
pub async fn admin_request(appmgr: &Appmgr, request: &str, body: String) -> (u16, Bytes) {
    let (method, path) = request.split_once(' ').expect("a method and a path");
    let request = Request::builder()
        .method(method)
        .uri(format!("/admin{path}"))
        .header(AUTHORIZATION, format!("Bearer {ADMIN_TOKEN}"))
        .body(Body::from(body));
    let request = request.expect("a well-formed request");
    let Ok(response) = appmgr.http().oneshot(request).await;
    let status = response.status().as_u16();
    let body = to_bytes(response.into_body(), usize::MAX).await;
    (status, body.unwrap_or_default())
}
