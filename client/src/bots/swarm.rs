//! What the bots of a run share, and one bot's way from logging in to logging out.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::Semaphore,
    task::JoinSet,
    time::{Instant, sleep_until, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{Behaviour, Bot, LoginStages, Summary, TurnError, summary::Times};
use crate::{
    CallOutcome, Client, CloseReason, Closed, Connector, Event, Random, WorldEvent,
    session::unique_name,
};

/// So that a turn that never waits does not spin.
const SHORTEST_TURN: Duration = Duration::from_millis(50);
/// How long logging in or out may take, so that a run ends even if the server never answers.
const TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct Swarm {
    pub map: Option<String>,
    pub behaviour: Behaviour,
    pub logins: Semaphore,
    pub time_up: CancellationToken,
    /// The counts so far. `count` is of the bots that have entered or failed to.
    pub summary: Mutex<Summary>,
    pub login_times: Mutex<LoginStages<Times>>,
    /// Those that have entered.
    pub clients: Mutex<Vec<Arc<Client>>>,
}

impl Swarm {
    pub async fn run_bot(self: Arc<Self>, index: usize, connector: Connector, random: Random) {
        let permit = self.logins.acquire().await;
        let entered = timeout(TIMEOUT, self.enter(index, &connector)).await;
        drop(permit);
        let client = match entered.unwrap_or_else(|_| Err("logging in took too long".into())) {
            Ok(client) => Arc::new(client),
            Err(error) => {
                let mut summary = self.summary.lock();
                summary.count += 1;
                return summary.record_error(error);
            }
        };
        self.clients.lock().push(client.clone());
        self.summary.lock().count += 1;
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
                self.summary.lock().record_error(panic);
            },
        }
        turns.shutdown().await;
        if let Err(closed) = log_out(&bot.client).await {
            let mut summary = self.summary.lock();
            summary.disconnects += 1;
            summary.keep_message(format!("disconnected: {closed}"));
        }
    }

    async fn enter(&self, index: usize, connector: &Connector) -> Result<Client, TurnError> {
        let mut last = Instant::now();
        let mut lap = |stage: fn(&mut LoginStages<Times>) -> &mut Times| {
            let start = std::mem::replace(&mut last, Instant::now());
            stage(&mut self.login_times.lock()).record(last - start);
        };
        let mut login = connector.log_in().await?;
        lap(|times| &mut times.connect);
        login.guest().await?;
        lap(|times| &mut times.sign_in);
        let name = unique_name("bot", login.account());
        let creation = self.behaviour.creation(index);
        let character = login.create_character(&name, &creation).await?;
        lap(|times| &mut times.create_character);
        let pass = login.select(character.id).await?;
        lap(|times| &mut times.select);
        drop(login);
        let client = connector.enter(pass).await?;
        lap(|times| &mut times.enter);
        if let Some(map) = &self.map
            && client.view(|view| view.map() != map)
        {
            if let Err(error) = client.enter(map, "").await {
                let _ = log_out(&client).await;
                return Err(format!("cannot enter {map}: {error}").into());
            }
            lap(|times| &mut times.teleport);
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
            self.summary.lock().refusals += refusals;
            if bot.client.is_closed() {
                return;
            }
            if let Err(error) = turn {
                self.summary.lock().record_error(error);
            }
            sleep_until(earliest_end).await;
        }
    }
}

async fn log_out(client: &Client) -> Result<(), Closed> {
    let late = |_| Closed::new(CloseReason::TimedOut, "logging out took too long");
    match timeout(TIMEOUT, client.log_out()).await.map_err(late)? {
        Err(crate::LogOutError::Closed(closed)) => Err(closed),
        // A veto is no fault: the bot hangs up, as a player would.
        Ok(()) | Err(crate::LogOutError::Vetoed(_)) => Ok(()),
    }
}

fn is_refusal(event: &Event) -> bool {
    match event {
        Event::World(WorldEvent::Outcome { outcome, .. }) => {
            matches!(outcome, CallOutcome::Refused(_))
        }
        event => matches!(event, Event::World(WorldEvent::Problem(_))),
    }
}
