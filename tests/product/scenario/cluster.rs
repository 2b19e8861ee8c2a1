use std::{
    cell::{Cell, RefCell},
    ops::Deref,
    sync::Arc,
    time::Duration,
};

use evershard::{
    client::{Account, Client, Connector, Impairment, Login, LoginError, Pass, View, WorldId},
    sim::{
        __internal::{Infrastructure, Process, admin_request},
        Fault, Machine,
    },
};
use evershard_cluster::{calls::Caller, node::Node};
use evershard_coordinator::appmgr::Appmgr;
use evershard_gateway::{game, login};
use evershard_protocol::{
    calls::Call,
    proto::store::{self, FindAccount, ListWorlds, WorldRow},
};
use evershard_space::{GameSpec, Space, TickPool};
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::PASSWORD;

pub fn account(name: &str) -> Account {
    Account::named(name, PASSWORD).register_if_missing()
}

/// What a cluster starts with.
#[derive(Clone)]
pub struct Config {
    /// The appmgr has its maps, and the first spaces run it.
    pub game_spec: GameSpec,
    /// How long a world stays open while it is empty.
    pub linger: Duration,
    pub spaces: usize,
}

/// One node of each role, and the spaces and dbmgrs that a test adds. Nothing restarts a node that
/// has died. Faults are injected through the [`Infrastructure`], to which it dereferences.
pub struct Cluster {
    pub appmgr: Appmgr,
    pub game: game::Game,
    pub login: login::Login,
    pub dbmgr: Process,
    infrastructure: Arc<Infrastructure>,
    config: Config,
    caller: Caller,
    processes: RefCell<Vec<Process>>,
    spaces: RefCell<Vec<Space>>,
    machines: Cell<usize>,
}

pub struct SpaceNode {
    pub space: Space,
    pub node: Node,
    pub machine: Machine,
}

impl SpaceNode {
    pub fn id(&self) -> u64 {
        self.node.id().0
    }
}

impl Deref for Cluster {
    type Target = Infrastructure;

    fn deref(&self) -> &Infrastructure {
        &self.infrastructure
    }
}

impl Cluster {
    pub(super) async fn start(infrastructure: Arc<Infrastructure>, config: Config) -> Self {
        use Machine::{Appmgr, Dbmgr, Game, Login, Player};
        let processes = [Dbmgr(0), Appmgr(0), Game(0), Login(0), Player(0)];
        let processes = processes.map(|machine| Process::new(&infrastructure, machine));
        let [dbmgr, appmgr, game, login, tester] = &processes;
        dbmgr.start_dbmgr(false).await.unwrap();
        let Config {
            game_spec,
            linger,
            spaces,
        } = &config;
        let cluster = Self {
            appmgr: appmgr.start_appmgr(game_spec, *linger).await.unwrap(),
            game: game.start_game(game_spec.grace).await.unwrap(),
            login: login.start_login().await.unwrap(),
            dbmgr: dbmgr.clone(),
            infrastructure,
            config: config.clone(),
            caller: Caller::new(&tester.node),
            processes: RefCell::new(processes.to_vec()),
            spaces: RefCell::default(),
            machines: Cell::new(0),
        };
        join_all([appmgr, game, login].map(|it| it.node.membership().known())).await;
        for _ in 0..*spaces {
            cluster.add_space(game_spec.clone()).await;
        }
        cluster
    }

    /// A second cluster, which shares only the store with this one.
    pub async fn on_the_same_store(&self, game_spec: GameSpec) -> Self {
        let config = Config {
            game_spec,
            ..self.config
        };
        Self::start(self.with_same_store(), config).await
    }

    /// Stops as on Ctrl-C, and starts again with nothing but the store.
    pub async fn restart(&mut self) {
        self.appmgr.node().kill();
        let spaces = self.spaces.take();
        let saving = join_all(spaces.iter().map(Space::shut_down));
        tokio::join!(biased; self.login.shut_down(), saving);
        self.game.shut_down().await;
        spaces.iter().for_each(|space| space.check_saved().unwrap());
        self.crash().await;
    }

    /// Kills every role, and starts again with nothing but the store.
    pub async fn crash(&mut self) {
        self.crash_into(self.config.game_spec.clone()).await;
    }

    /// The same, with another build or other assets.
    pub async fn crash_into(&mut self, game_spec: GameSpec) {
        self.processes.take().iter().for_each(|it| it.node.kill());
        *self = self.on_the_same_store(game_spec).await;
    }

    /// A machine with a number that no other has.
    pub fn new_machine(&self, kind: fn(usize) -> Machine) -> Machine {
        self.machines.update(|count| count + 1);
        kind(self.machines.get())
    }

    pub fn add_process(&self, kind: fn(usize) -> Machine) -> Process {
        let process = Process::new(&self.infrastructure, self.new_machine(kind));
        self.processes.borrow_mut().push_mut(process).clone()
    }

    pub async fn add_space(&self, game_spec: GameSpec) -> SpaceNode {
        self.add_space_on(TickPool::inline(), game_spec).await
    }

    pub async fn add_space_on(&self, pool: TickPool, game_spec: GameSpec) -> SpaceNode {
        let process = self.add_process(Machine::Space);
        let space = process.start_space(game_spec, pool).await.unwrap();
        self.spaces.borrow_mut().push(space.clone());
        let Process { node, machine, .. } = process;
        SpaceNode {
            space,
            node,
            machine,
        }
    }

    pub async fn add_dbmgr(&self) -> Process {
        let process = self.add_process(Machine::Dbmgr);
        process.start_dbmgr(false).await.unwrap();
        process
    }

    pub async fn kill_space_of(&self, client: &Client) {
        self.kill_space(self.space_of(client).await);
    }

    pub fn kill_space(&self, space: u64) {
        let processes = self.processes.borrow();
        let process = processes.iter().find(|it| it.node.id().0 == space);
        process.unwrap().node.kill();
    }

    /// Isolates a machine as soon as it sends or is sent a call of this method, which then waits.
    pub fn isolate_at(&self, machine: Machine, method: &'static str) {
        let (mut calls, infrastructure) = (self.calls(), self.infrastructure.clone());
        tokio::spawn(async move {
            while let Some(call) = calls.recv().await {
                if call.method.ends_with(method) && [call.caller, call.callee].contains(&machine) {
                    return infrastructure.inject(Fault::Isolate(machine));
                }
            }
        });
    }

    /// A connector on a new player's computer.
    pub fn connector(&self) -> Connector {
        self.connector_on(self.new_machine(Machine::Player))
    }

    pub fn connector_on(&self, machine: Machine) -> Connector {
        let random = self.dbmgr.node.random.fork();
        Connector::from_parts(
            Arc::new(self.login.gateway()),
            self.sockets(machine),
            random,
        )
    }

    /// Plays the character of that name on the account of that name, making both if need be.
    pub async fn try_join(&self, name: &str) -> Result<Client, LoginError> {
        self.connector().play(account(name), Some(name)).await
    }

    pub async fn join(&self, name: &str) -> Client {
        self.try_join(name).await.unwrap()
    }

    pub async fn ada_and_bob(&self) -> (Client, Client) {
        (self.join("ada").await, self.join("bob").await)
    }

    pub async fn join_as(&self, account_name: &str, character: &str) -> Client {
        let connector = self.connector();
        let entered = connector.play(account(account_name), Some(character));
        entered.await.unwrap()
    }

    /// Joins over a link that does this in each direction.
    pub async fn join_over(&self, name: &str, link: Impairment) -> Client {
        let connector = self.connector().with_impairment(link, link, 1);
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

    pub async fn call_at<C: Call>(&self, address: &str, request: C) -> C::Reply {
        self.caller.call_at(address, &request).await.unwrap()
    }

    pub async fn stored_account(&self, name: &str) -> Option<store::Account> {
        self.call(FindAccount { key: name.into() }).await.account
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

    /// The row of the world that the client sees.
    pub async fn world_of(&self, client: &Client) -> WorldRow {
        self.world(client.view(View::world)).await.unwrap()
    }

    pub async fn space_of(&self, client: &Client) -> u64 {
        self.world_of(client).await.space
    }

    /// The sum of one series over all nodes. It is named `name{labels}`, without the prefix.
    pub fn metric(&self, series: &str) -> Option<f64> {
        let (start, processes) = (format!("evershard_{series} "), self.processes.borrow());
        let text = String::from_iter(processes.iter().map(|it| it.node.metrics.render()));
        let values = text
            .lines()
            .filter_map(|line| line.strip_prefix(&start)?.parse().ok());
        values.reduce(|sum: f64, value| sum + value)
    }

    /// The status and answer of a request to the admin API. Any body follows the path, as in
    /// `POST /kick {"name": "ada"}`.
    pub async fn try_admin(&self, request: &str) -> (u16, Value) {
        let (line, body) = request.split_at(request.find(" {").unwrap_or(request.len()));
        let (status, answer) = admin_request(&self.appmgr, line, body.into()).await;
        (status, serde_json::from_slice(&answer).unwrap())
    }

    /// The rows of a request that must succeed.
    pub async fn admin(&self, request: &str) -> Vec<Value> {
        match self.try_admin(request).await {
            (200, Value::Array(rows)) => rows,
            failure => panic!("{request}: {failure:?}"),
        }
    }

    /// Makes a request that must fail with this status, and an error that contains `cause`.
    pub async fn assert_refused(&self, request: &str, status: u16, cause: &str) {
        let (found, answer) = self.try_admin(request).await;
        let has_cause = answer["error"]
            .as_str()
            .is_some_and(|it| it.contains(cause));
        assert!(found == status && has_cause, "{request}: {found} {answer}");
    }

    /// Asks for the client's world to be moved to a space.
    pub async fn migrate(&self, client: &Client, space: u64) -> (u16, Value) {
        let (world, body) = (
            client.view(View::world),
            json!({ "space": space.to_string() }),
        );
        let request = format!("POST /worlds/{world}/migrate {body}");
        self.try_admin(&request).await
    }
}
