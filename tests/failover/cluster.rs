use std::{fmt::Debug, panic::Location, sync::Arc, time::Duration};

use axum::{
    body::{Body, to_bytes},
    http::Request,
};
use evershard::{
    __internal::{LocalCluster, LocalParts},
    Game,
    client::{Account, Client, Connector, Event, LoginError, View, WorldEvent},
};
use evershard_assets::maps::{Map, Maps};
use evershard_cluster::{
    calls::Caller,
    node::{Environment, Node},
};
use evershard_coordinator::{appmgr, dbmgr};
use evershard_gateway::login::{self, PasswordCost};
use evershard_protocol::proto::{
    node::Role,
    store::{FindAccount, ListWorlds, WorldRow},
};
use evershard_space::{GameSpec, Space, TickPool};
use evershard_store::MemoryStore;
use evershard_transport::MemorySockets;
use serde_json::Value;
use tokio::time::{Instant, sleep};
use tower::ServiceExt;

use crate::{
    cord::Cord,
    game::protos::{Gave, Give, LayMine, Mine, Wallet},
};

pub const SECOND: Duration = Duration::from_secs(1);

/// The sample game at default settings, with no space until a test adds one.
pub struct Cluster {
    pub roles: LocalCluster,
    pub environment: Environment,
    /// Every node is behind it.
    pub trunk: Cord,
    sockets: MemorySockets,
    store: MemoryStore,
}

/// A space on a cord of its own.
pub struct Shard {
    pub space: Space,
    pub node: Node,
    pub cord: Cord,
}

impl Shard {
    pub fn id(&self) -> u64 {
        self.node.id().0
    }
}

pub fn game_spec(game: Game) -> GameSpec {
    game.game_spec(None).unwrap()
}

pub fn ships() -> GameSpec {
    game_spec(crate::game::ships())
}

/// The sample game, with the maps that `edit` leaves.
pub fn ships_with(edit: impl FnOnce(&mut Vec<Map>)) -> GameSpec {
    let mut game_spec = ships();
    let mut maps = game_spec.maps.iter().map(|map| (**map).clone()).collect();
    edit(&mut maps);
    game_spec.maps = Maps::new(maps).unwrap();
    game_spec
}

pub fn ships_without(name: &str) -> GameSpec {
    ships_with(|maps| maps.retain(|map| map.row.name != name))
}

impl Cluster {
    pub async fn start() -> Self {
        Self::start_with(ships()).await
    }

    /// Its appmgr has these maps.
    pub async fn start_with(game_spec: GameSpec) -> Self {
        Self::start_on(1, MemoryStore::default(), game_spec).await
    }

    /// Nodes that share this cluster's store, and nothing else.
    pub async fn on_the_same_store(&self, game_spec: GameSpec) -> Self {
        Self::start_on(2, self.store.clone(), game_spec).await
    }

    async fn start_on(seed: u64, store: MemoryStore, game_spec: GameSpec) -> Self {
        let outside = Environment::simulated(seed);
        let trunk = Cord::new(&outside);
        let environment = trunk.inside(&outside);
        let sockets = MemorySockets::default();
        let roles = LocalCluster::start(LocalParts {
            environment: environment.clone(),
            sockets: Arc::new(sockets.clone()),
            store: Arc::new(store.clone()),
            pool: TickPool::inline(),
            game_spec,
            spaces: 0,
            listen: ([127, 0, 0, 1], 0).into(),
            login: login::Settings {
                password_cost: PasswordCost::LOWEST,
                ..Default::default()
            },
            game: Default::default(),
            appmgr: appmgr::Settings {
                admin_token: Some("sesame".into()),
                ..Default::default()
            },
        });
        Self {
            roles: roles.await.unwrap(),
            environment,
            trunk,
            sockets,
            store,
        }
    }

    pub async fn space(&self) -> Shard {
        self.space_of(ships(), TickPool::inline()).await
    }

    pub async fn space_of(&self, game_spec: GameSpec, pool: TickPool) -> Shard {
        let (node, cord) = self.node(Role::Space);
        let space = Space::start(node.clone(), game_spec, pool).await.unwrap();
        Shard { space, node, cord }
    }

    pub async fn dbmgr(&self) -> (Node, Cord) {
        let (node, cord) = self.node(Role::Dbmgr);
        let started = dbmgr::start(node.clone(), Arc::new(self.store.clone()));
        started.await.unwrap();
        (node, cord)
    }

    fn node(&self, role: Role) -> (Node, Cord) {
        let cord = Cord::new(&self.environment);
        (Node::new(role, &cord.inside(&self.environment)), cord)
    }

    pub fn connector(&self) -> Connector {
        let discovery = Arc::new(self.roles.login.gateway());
        let sockets = Arc::new(self.sockets.clone());
        Connector::from_parts(discovery, sockets, self.environment.random.fork())
    }

    pub async fn try_join(&self, name: &str) -> Result<Client, LoginError> {
        let account = Account::named(name, "a password").register_if_missing();
        self.connector().play(account, None).await
    }

    pub async fn join(&self, name: &str) -> Client {
        self.try_join(name).await.unwrap()
    }

    /// Ada and Bob, in one dungeon, with no event unread.
    pub async fn party(&self) -> (Client, Client) {
        let (ada, bob) = (self.join("ada").await, self.join("bob").await);
        for client in [&ada, &bob] {
            client.enter("wreck", "crew").await.unwrap();
            while client.try_event().is_some() {}
        }
        (ada, bob)
    }

    pub async fn rows(&self) -> Vec<WorldRow> {
        let caller = Caller::new(&Node::new(Role::Game, &self.environment));
        caller.call(&ListWorlds::default()).await.unwrap().worlds
    }

    pub async fn account(&self, name: &str) -> u64 {
        let caller = Caller::new(&Node::new(Role::Game, &self.environment));
        let found = caller.call(&FindAccount { key: name.into() }).await;
        found.unwrap().account.unwrap().id
    }

    /// The rows, without the count of commits.
    pub async fn places(&self) -> Vec<WorldRow> {
        let rows = self.rows().await.into_iter();
        rows.map(|row| WorldRow { seq: 0, ..row }).collect()
    }

    pub async fn row_of(&self, client: &Client) -> WorldRow {
        let (world, rows) = (client.view(View::world), self.rows().await);
        rows.into_iter().find(|row| row.id == world.0).unwrap()
    }

    /// The status and answer of a request such as `GET /nodes`.
    pub async fn try_admin(&self, request: &str, body: Value) -> (u16, Value) {
        let (method, path) = request.split_once(' ').unwrap();
        let body = Some(body).filter(|body| !body.is_null());
        let request = Request::builder()
            .method(method)
            .uri(format!("/admin{path}"))
            .header("authorization", "Bearer sesame")
            .body(body.map_or(Body::empty(), |body| body.to_string().into()));
        let Ok(response) = self.roles.appmgr.http().oneshot(request.unwrap()).await;
        let status = response.status().as_u16();
        let body = to_bytes(response.into_body(), usize::MAX).await.unwrap();
        (status, serde_json::from_slice(&body).unwrap())
    }

    pub async fn admin(&self, request: &str, body: Value) -> Vec<Value> {
        match self.try_admin(request, body).await {
            (200, Value::Array(rows)) => rows,
            failure => panic!("{request}: {failure:?}"),
        }
    }

    /// One series, as `name{labels}` without the prefix.
    pub fn metric(&self, series: &str) -> Option<f64> {
        let (text, start) = (
            self.environment.metrics.render(),
            format!("evershard_{series} "),
        );
        let mut lines = text.lines();
        lines.find_map(|line| line.strip_prefix(&start)?.parse().ok())
    }
}

/// Waits until `probe` gives `expected`.
#[track_caller]
pub fn eventually<T: PartialEq<E> + Debug, E: Debug>(
    mut probe: impl AsyncFnMut() -> T,
    expected: E,
) -> impl Future<Output = ()> {
    let (caller, deadline) = (Location::caller(), Instant::now() + 60 * SECOND);
    async move {
        loop {
            match probe().await {
                found if found == expected => return,
                found => assert!(Instant::now() < deadline, "{caller}: still {found:?}"),
            }
            sleep(Duration::from_millis(5)).await;
        }
    }
}

/// Takes events until one matches.
#[track_caller]
pub fn event(client: &Client, matches: impl Fn(&Event) -> bool) -> impl Future<Output = ()> {
    let seen = async move || std::iter::from_fn(|| client.try_event()).any(|it| matches(&it));
    eventually(seen, true)
}

#[track_caller]
pub fn fresh_view(client: &Client) -> impl Future<Output = ()> {
    event(client, |event| {
        matches!(event, Event::World(WorldEvent::Entered { .. }))
    })
}

pub fn map(client: &Client) -> String {
    client.view(|view| view.map().to_owned())
}

pub fn credits(client: &Client) -> Option<u64> {
    client.view(|view| Some(view.me()?.get::<Wallet>()?.credits))
}

pub fn start_giving(from: &Client, to: &str, credits: u64) {
    let to = to.to_owned();
    from.call(&Give { to, credits }).unwrap();
}

/// Returns once the payment is saved.
pub async fn give(from: &Client, to: &str, credits: u64) {
    start_giving(from, to, credits);
    let gave = tokio::time::timeout(60 * SECOND, from.next_rpc::<Gave>()).await;
    assert_eq!(gave.expect("no answer").unwrap().credits, credits);
}

/// Returns once the mine is saved. Bob must be in Ada's world.
pub async fn lay_mine(ada: &Client) {
    ada.call(&LayMine {}).unwrap();
    eventually(async || mines(ada), 1).await;
    give(ada, "bob", 1).await;
}

pub fn mines(client: &Client) -> usize {
    client.view(|view| view.count::<Mine>())
}
