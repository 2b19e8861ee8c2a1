use std::{path::Path, sync::Arc, time::Duration};

use axum::{
    body::{Body, to_bytes},
    http::{Request, header::AUTHORIZATION},
};
use evershard::{
    __internal::{LocalCluster, LocalParts},
    client::{Account, Client, Connector, Impairment, Login, Pass, WorldId},
};
use evershard_cluster::{
    calls::Caller,
    node::{Environment, Node},
};
use evershard_coordinator::appmgr;
use evershard_gateway::login::{self, PasswordCost};
use evershard_protocol::{
    calls::Call,
    proto::{
        node::{Lease, Role},
        store::{ListWorlds, WorldRow},
    },
};
use evershard_space::{GameSpec, TickPool};
use evershard_store::MemoryStore;
use evershard_transport::{Dialer, MemorySockets};
use serde_json::Value;
use tower::ServiceExt;

use super::{Cable, plugins, wiretap::Wiretap};
use crate::support::{ADMIN_TOKEN, PASSWORD};

/// Short, since even simulated seconds cost ticks.
pub const GRACE: Duration = Duration::from_secs(4);
pub const LINGER: Duration = Duration::from_secs(3);

pub fn account(name: &str) -> Account {
    Account::named(name, PASSWORD).register_if_missing()
}

/// Every role, and the ways to reach them.
pub struct Cluster {
    pub environment: Environment,
    pub wiretap: Arc<Wiretap>,
    roles: Option<LocalCluster>,
    sockets: MemorySockets,
    store: MemoryStore,
    caller: Caller,
    seed: u64,
}

impl Cluster {
    pub(super) async fn start(seed: u64) -> Self {
        Self::start_on(MemoryStore::default(), seed).await
    }

    async fn start_on(store: MemoryStore, seed: u64) -> Self {
        let assets = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/product/assets");
        let (wiretap, sockets) = (Arc::<Wiretap>::default(), MemorySockets::default());
        let environment = Environment {
            network: wiretap.clone(),
            ..Environment::simulated(seed)
        };
        let roles = LocalCluster::start(LocalParts {
            environment: environment.clone(),
            sockets: Arc::new(sockets.clone()),
            store: Arc::new(store.clone()),
            pool: TickPool::inline(),
            game_spec: GameSpec {
                grace: GRACE,
                ..plugins::game().game_spec(Some(&assets)).unwrap()
            },
            spaces: 2,
            listen: ([127, 0, 0, 1], 0).into(),
            login: login::Settings {
                password_cost: PasswordCost::LOWEST,
                token_lifetime: Duration::from_secs(5),
                ..Default::default()
            },
            game: Default::default(),
            appmgr: appmgr::Settings {
                admin_token: Some(ADMIN_TOKEN.into()),
                empty_world_linger: LINGER,
                ..Default::default()
            },
        });
        Self {
            roles: Some(roles.await.unwrap()),
            caller: Caller::new(&Node::new(Role::Appmgr, &environment)),
            environment,
            wiretap,
            sockets,
            store,
            seed,
        }
    }

    /// Stops as on Ctrl-C, and starts again with nothing but the store.
    pub async fn restart(&mut self) {
        self.roles().shut_down().await.unwrap();
        self.roles().check_saved().unwrap();
        *self = Self::start_on(self.store.clone(), self.seed + 1).await;
    }

    /// Kills every role, and starts again with nothing but the store.
    pub async fn crash(&mut self) {
        self.roles().kill();
        *self = Self::start_on(self.store.clone(), self.seed + 1).await;
    }

    pub fn roles(&self) -> &LocalCluster {
        self.roles.as_ref().unwrap()
    }

    pub fn cable(&self) -> Arc<Cable> {
        Cable::new(self.sockets.clone())
    }

    pub fn connector(&self) -> Connector {
        self.connector_on(self.cable())
    }

    pub fn connector_on(&self, cable: Arc<Cable>) -> Connector {
        let discovery = Arc::new(self.roles().login.gateway());
        Connector::from_parts(discovery, cable, self.environment.random.fork())
    }

    pub(super) fn dialer(&self) -> Dialer {
        Dialer::bind(self.cable(), &self.environment.random)
    }

    /// Plays the character of that name on the account of that name, making both if need be.
    pub async fn join(&self, name: &str) -> Client {
        self.join_as(name, name).await
    }

    pub async fn join_as(&self, account_name: &str, character: &str) -> Client {
        let connector = self.connector();
        let entered = connector.play(account(account_name), Some(character));
        entered.await.unwrap()
    }

    /// Joins over a link that does this in each direction.
    pub async fn join_over(&self, name: &str, link: Impairment) -> Client {
        let connector = self.connector().with_impairment(link, link, self.seed);
        connector.play(account(name), None).await.unwrap()
    }

    /// Joins, and goes to a map.
    pub async fn join_at(&self, name: &str, map: &str, party: &str) -> Client {
        let client = self.join(name).await;
        client.enter(map, party).await.unwrap();
        client
    }

    pub async fn sign_in(&self, name: &str) -> Login {
        let mut login = self.connector().log_in().await.unwrap();
        if login.register(name, PASSWORD).await.is_err() {
            login.sign_in(name, PASSWORD).await.unwrap();
        }
        login
    }

    /// A new login for the account's first character, as far as the token.
    pub async fn pass(&self, name: &str) -> Pass {
        let mut login = self.sign_in(name).await;
        let character = match login.characters().await.unwrap().into_iter().next() {
            Some(character) => character,
            None => login.create_character(name, &[]).await.unwrap(),
        };
        login.select(character.id).await.unwrap()
    }

    /// Calls a role, as another node would.
    pub async fn call<C: Call>(&self, request: C) -> C::Reply {
        self.caller.call(&request).await.unwrap()
    }

    pub async fn call_at<C: Call>(&self, node: &Lease, request: C) -> C::Reply {
        self.caller.call_at(&node.address, &request).await.unwrap()
    }

    /// The open worlds, as the store has them.
    pub async fn worlds(&self) -> Vec<WorldRow> {
        self.call(ListWorlds::default()).await.worlds
    }

    pub async fn world(&self, id: WorldId) -> Option<WorldRow> {
        self.worlds().await.into_iter().find(|row| row.id == id.0)
    }

    /// How many characters the store says are in worlds.
    pub async fn held(&self) -> u32 {
        self.worlds().await.iter().map(|row| row.held).sum()
    }

    /// Kills the space that runs a world.
    pub async fn kill_space_of(&self, world: WorldId) {
        let space = self.world(world).await.unwrap().space;
        let mut nodes = self.roles().nodes.iter();
        nodes.find(|node| node.id().0 == space).unwrap().kill();
    }

    /// The status and answer of a request to the admin API, such as `PUT /plugins/chat`.
    pub async fn try_admin(&self, request: &str) -> (u16, Value) {
        let (method, path) = request.split_once(' ').unwrap();
        let request = Request::builder()
            .method(method)
            .uri(format!("/admin{path}"))
            .header(AUTHORIZATION, format!("Bearer {ADMIN_TOKEN}"))
            .body(Body::empty());
        let Ok(response) = self.roles().appmgr.http().oneshot(request.unwrap()).await;
        let status = response.status().as_u16();
        let body = to_bytes(response.into_body(), usize::MAX).await.unwrap();
        (status, serde_json::from_slice(&body).unwrap())
    }

    /// The rows of a request that must succeed.
    pub async fn admin(&self, request: &str) -> Vec<Value> {
        match self.try_admin(request).await {
            (200, Value::Array(rows)) => rows,
            failure => panic!("{request}: {failure:?}"),
        }
    }
}
