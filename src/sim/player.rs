//! A player's computer: the real client, with each of its events shown to the checkers.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use evershard_client::{
    CharacterId, Client, Connector, Discovery, DiscoveryError, Event, LoginError, Pass, Refusal,
    WorldEvent, bots::Behaviour,
};
use evershard_cluster::discovery::Choice;
use evershard_protocol::proto::{login::Gateway, node::Role};
use parking_lot::Mutex;
use tokio::time::sleep;

use super::{
    Machine,
    checks::Observation,
    infrastructure::active_faults::Incarnation,
    supervisor::{Running, Supervisor},
};

/// How long a client waits for an appmgr before it asks the next.
const DISCOVERY_TIMEOUT: Duration = Duration::from_millis(500);
const PASSWORD: &str = "simulated";

#[derive(Clone)]
pub struct PlayerMachine {
    pub machine: Machine,
    pub supervisor: Arc<Supervisor>,
    pub account: String,
    creation: Vec<u8>,
    connector: Connector,
}

/// A token, and whom it is for.
pub struct Selection {
    pub character: CharacterId,
    name: String,
    pass: Pass,
}

impl PlayerMachine {
    pub fn new(
        supervisor: &Arc<Supervisor>,
        number: usize,
        account: &str,
        behaviour: &Behaviour,
    ) -> Self {
        let machine = Machine::Player(number);
        let connector = Connector::from_parts(
            Arc::new(AppmgrDiscovery(supervisor.clone(), machine)),
            supervisor.infrastructure.sockets(machine),
            supervisor.infrastructure.environment.random.fork(),
        );
        Self {
            machine,
            supervisor: supervisor.clone(),
            account: account.to_owned(),
            creation: behaviour.creation(number),
            connector,
        }
    }

    /// Makes the account and the character if they are missing.
    pub async fn select(&self, name: &str) -> Result<Selection, LoginError> {
        let mut login = self.connector.log_in().await?;
        match login.sign_in(&self.account, PASSWORD).await {
            Err(error) if error.refusal() == Some(Refusal::WrongCredentials) => {
                login.register(&self.account, PASSWORD).await?;
            }
            signed_in => signed_in?,
        }
        let mut characters = login.characters().await?.into_iter();
        let character = match characters.find(|character| character.name == name) {
            Some(character) => character.id,
            None => login.create_character(name, &self.creation).await?.id,
        };
        let pass = login.select(character).await?;
        Ok(Selection {
            character,
            name: name.to_owned(),
            pass,
        })
    }

    pub async fn enter(&self, selection: Selection) -> Result<Client, LoginError> {
        let (character, name) = (selection.character, selection.name);
        let checks = self.supervisor.infrastructure.checks.clone();
        let (machine, viewed) = (self.machine, Mutex::new(None));
        let watch = move |event: &Event| {
            let note = |text: String| checks.timeline.note(machine, text);
            match event {
                Event::World(WorldEvent::Entered { world, map }) => {
                    *viewed.lock() = Some(*world);
                    checks.observe(Observation::Entered(character, &name));
                    note(format!(
                        "sees world {world}, {map}, as character {character}"
                    ));
                }
                Event::Waiting { message } => note(format!("waits: {message}")),
                Event::Resuming => note("is resuming".into()),
                Event::Closed(closed) => note(format!("is closed: {closed}")),
                _ => {}
            }
            checks.observe(Observation::Heard(character, *viewed.lock(), event));
        };
        let connector = self.connector.clone().with_event_watcher(Arc::new(watch));
        connector.enter(selection.pass).await
    }
}

/// Answers a player's `GET /login` and `GET /game` from the first appmgr that can be reached.
struct AppmgrDiscovery(Arc<Supervisor>, Machine);

impl AppmgrDiscovery {
    async fn ask(&self, role: Role) -> Result<Vec<Gateway>, DiscoveryError> {
        let Self(supervisor, player) = self;
        let mut failure = String::from("no appmgr answers");
        for (machine, running) in supervisor.running() {
            let Running::Appmgr(_, gateways) = running else {
                continue;
            };
            let [player, appmgr] = [*player, machine].map(Incarnation::new);
            if !(supervisor.infrastructure.faults).are_connected(&player, &appmgr) {
                sleep(DISCOVERY_TIMEOUT).await;
                continue;
            }
            match gateways[&role].choose().await {
                Ok(Choice { best, alternatives }) => return Ok([vec![best], alternatives].concat()),
                Err(error) => failure = error.to_string(),
            }
        }
        Err(DiscoveryError(failure))
    }
}

#[async_trait]
impl Discovery for AppmgrDiscovery {
    async fn login_gateways(&self) -> Result<Vec<Gateway>, DiscoveryError> {
        self.ask(Role::Login).await
    }

    async fn game_gateways(&self) -> Result<Vec<Gateway>, DiscoveryError> {
        self.ask(Role::Game).await
    }
}
