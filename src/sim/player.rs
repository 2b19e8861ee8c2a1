//! A player's computer: the real client, with each of its events shown to the checkers.

use std::sync::Arc;

use evershard_client::{
    CharacterId, Client, Connector, Event, LoginError, Pass, Refusal, WorldEvent, bots::Behaviour,
};
use parking_lot::Mutex;

use super::{
    Machine,
    checks::Observation,
    outside::weather::Host,
    roles::{AskAppmgrs, Roles},
};

const PASSWORD: &str = "simulated";

#[derive(Clone)]
pub struct Player {
    pub machine: Machine,
    pub roles: Arc<Roles>,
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

impl Player {
    pub fn new(roles: &Arc<Roles>, number: usize, account: &str, behaviour: &Behaviour) -> Self {
        let machine = Machine::Player(number);
        let connector = Connector::from_parts(
            Arc::new(AskAppmgrs(roles.clone(), machine)),
            roles.internet.of(&Host::new(machine)),
            roles.environment.random.fork(),
        );
        Self {
            machine,
            roles: roles.clone(),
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

    pub async fn enter(
        &self,
        Selection {
            character,
            name,
            pass,
        }: Selection,
    ) -> Result<Client, LoginError> {
        let (timeline, checks) = (self.roles.timeline.clone(), self.roles.checks.clone());
        let (machine, viewed) = (self.machine, Mutex::new(None));
        let watch = move |event: &Event| {
            match event {
                Event::World(WorldEvent::Entered { world, map }) => {
                    *viewed.lock() = Some(*world);
                    checks.observe(Observation::Entered(character, &name));
                    timeline.note(
                        machine,
                        format!("sees world {world}, {map}, as character {character}"),
                    );
                }
                Event::Waiting { message } => timeline.note(machine, format!("waits: {message}")),
                Event::Resuming => timeline.note(machine, "is resuming"),
                Event::Closed(closed) => timeline.note(machine, format!("is closed: {closed}")),
                _ => {}
            }
            checks.observe(Observation::Heard(character, *viewed.lock(), event));
        };
        let connector = self.connector.clone().with_event_watcher(Arc::new(watch));
        connector.enter(pass).await
    }
}
