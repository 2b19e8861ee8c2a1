//! One bot, from logging in to logging out.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::Semaphore,
    task::JoinSet,
    time::{Instant, sleep_until, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    Behaviour, Bot, TurnError,
    tally::{LoginStage, Tally},
};
use crate::{
    CallOutcome, Client, CloseReason, Closed, Connector, Event, Random, WorldEvent,
    account::unique_name,
};

/// So that a turn that never waits does not spin.
const SHORTEST_TURN: Duration = Duration::from_millis(50);
/// How long logging in or out may take, so that a run ends even if the server never answers.
const TIMEOUT: Duration = Duration::from_secs(60);

/// What all the bots of a run have in common.
pub(super) struct Crowd {
    pub map: Option<String>,
    pub behaviour: Behaviour,
    pub logins: Semaphore,
    pub time_up: CancellationToken,
    pub tally: Arc<Mutex<Tally>>,
}

impl Crowd {
    pub async fn live(self: Arc<Self>, index: usize, connector: Connector, random: Random) {
        let permit = self.logins.acquire().await;
        let entered = timeout(TIMEOUT, self.enter(index, &connector)).await;
        drop(permit);
        let client = match entered.unwrap_or_else(|_| Err("logging in took too long".into())) {
            Ok(client) => Arc::new(client),
            Err(error) => {
                let mut tally = self.tally.lock();
                tally.failed += 1;
                return tally.record_error(error.to_string());
            }
        };
        self.tally.lock().clients.push(client.clone());
        let bot = Bot {
            index,
            client,
            random,
            roams: self.map.is_none(),
        };
        // A task of its own, so that the bot still logs out if the game's behaviour panics.
        let mut turns = JoinSet::new();
        turns.spawn(self.clone().take_turns(bot.clone()));
        tokio::select! {
            biased;
            () = self.time_up.cancelled() => {}
            Some(ended) = turns.join_next() => if let Err(panic) = ended {
                self.tally.lock().record_error(panic.to_string());
            },
        }
        turns.shutdown().await;
        if let Err(closed) = log_out(&bot.client).await {
            self.tally.lock().record_disconnect(&closed);
        }
    }

    async fn enter(&self, index: usize, connector: &Connector) -> Result<Client, TurnError> {
        let mut login = self.timed(LoginStage::Connect, connector.log_in()).await?;
        self.timed(LoginStage::SignIn, login.guest()).await?;
        let name = unique_name("bot", login.account());
        let creation = self.behaviour.creation(index);
        let creating = login.create_character(&name, &creation);
        let character = self.timed(LoginStage::CreateCharacter, creating).await?;
        let selecting = login.select(character.id);
        let pass = self.timed(LoginStage::Select, selecting).await?;
        drop(login);
        let client = self.timed(LoginStage::Enter, connector.enter(pass)).await?;
        if let Some(map) = &self.map
            && client.view(|view| view.map() != map)
            && let Err(error) = self
                .timed(LoginStage::Teleport, client.enter(map, ""))
                .await
        {
            let _ = log_out(&client).await;
            return Err(format!("cannot enter {map}: {error}").into());
        }
        Ok(client)
    }

    /// Returns if the connection ends.
    async fn take_turns(self: Arc<Self>, bot: Bot) {
        loop {
            let earliest_end = Instant::now() + SHORTEST_TURN;
            let turn = self.behaviour.take_turn(&bot).await;
            let refusals = std::iter::from_fn(|| bot.client.try_event()).filter(is_refusal);
            let refusals = refusals.count() as u64;
            self.tally.lock().refusals += refusals;
            if bot.client.is_closed() {
                return;
            }
            if let Err(error) = turn {
                self.tally.lock().record_error(error.to_string());
            }
            sleep_until(earliest_end).await;
        }
    }

    async fn timed<T, E>(
        &self,
        stage: LoginStage,
        step: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let start = Instant::now();
        let done = step.await?;
        self.tally.lock().record_stage(stage, start.elapsed());
        Ok(done)
    }
}

async fn log_out(client: &Client) -> Result<(), Closed> {
    let late = |_| Closed::new(CloseReason::TimedOut, "logging out took too long");
    timeout(TIMEOUT, client.log_out()).await.map_err(late)?
}

fn is_refusal(event: &Event) -> bool {
    match event {
        Event::World(WorldEvent::Outcome { outcome, .. }) => {
            matches!(outcome, CallOutcome::Refused(_))
        }
        event => matches!(event, Event::World(WorldEvent::Problem(_))),
    }
}
