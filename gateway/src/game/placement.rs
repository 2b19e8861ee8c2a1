//! Keeps a session in a world: finds one, attaches, and starts again when that world has
//! finished with the session or is lost.

use std::{convert::Infallible, time::Duration};

use evershard_protocol::{
    ids::WorldId,
    proto::{
        game::{CloseReason, Waiting, from_game},
        relay::{Attach, dismissed::Next, session_event::Kind},
    },
};
use evershard_transport::{Backoff, Closed};
use parking_lot::Mutex;
use tokio::{
    sync::mpsc,
    time::{sleep, timeout},
};
use tracing::{Instrument, debug, error_span};

use super::{
    Services,
    finder::{FindError, Found, Lost, Trail},
    lobby::tell,
    proxy::{News, Parting},
    session::Session,
};

/// A shorter wait, as in a teleport, is not worth telling the player about.
const QUIET_WAIT: Duration = Duration::from_secs(1);
/// How long a world has to answer `Attach`, before the session looks again.
const ATTACH_TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_RETRY: Duration = Duration::from_millis(20);
const SLOWEST_RETRY: Duration = Duration::from_millis(500);
const BANDWIDTH_INTERVAL: Duration = Duration::from_secs(1);
const NO_ANSWER: &str = "the world has not answered";

/// What a waiting player was last told.
type Obstacle = Mutex<Option<String>>;

pub struct Placement<'a> {
    services: &'a Services,
    session: &'a Session,
    view: u32,
    trail: Trail,
}

/// A world that was asked to take the session.
struct Stay {
    world: WorldId,
    news: mpsc::Receiver<News>,
}

impl<'a> Placement<'a> {
    pub(super) fn new(services: &'a Services, session: &'a Session) -> Self {
        Self {
            services,
            session,
            view: 0,
            trail: Trail::default(),
        }
    }

    /// Returns why the connection has to end.
    pub async fn run(mut self) -> Closed {
        loop {
            if let Err(closed) = self.enter_and_stay().await {
                return closed;
            }
        }
    }

    async fn enter_and_stay(&mut self) -> Result<(), Closed> {
        // Boxed, so that a session in a world does not carry the search's state.
        let mut stay = Box::pin(self.enter_in_time()).await?;
        self.trail = Trail::default();
        let span = error_span!("world", world = %stay.world);
        async {
            debug!(view = self.view, "attached");
            let news = tokio::select! {
                biased;
                news = stay.news.recv() => news,
                never = report_bandwidth(self.session) => match never {},
            };
            self.part(stay.world, news, true)
        }
        .instrument(span)
        .await
    }

    async fn enter_in_time(&mut self) -> Result<Stay, Closed> {
        let (session, timeout) = (self.session, self.services.settings.placement_timeout);
        let obstacle = Mutex::new(None);
        let notice = async {
            sleep(QUIET_WAIT).await;
            if obstacle.lock().is_none() {
                tell_waiting(session, &obstacle, NO_ANSWER.into());
            }
            sleep(timeout.saturating_sub(QUIET_WAIT)).await;
        };
        tokio::select! {
            biased;
            entered = self.enter(&obstacle) => return entered,
            () = notice => {}
        }
        let obstacle = obstacle.into_inner().unwrap_or_else(|| NO_ANSWER.into());
        let message = format!("no world could take the player in time: {obstacle}");
        Err(Closed::new(CloseReason::TryAgain, message))
    }

    /// Tries until a world takes the session.
    async fn enter(&mut self, obstacle: &Obstacle) -> Result<Stay, Closed> {
        let mut backoff = Backoff::new(&self.services.node.random, FIRST_RETRY, SLOWEST_RETRY);
        let grant = self.session.admission.grant;
        loop {
            match self.services.finder.find(grant, &self.trail).await {
                Ok(found) => {
                    let span = error_span!("world", world = found.route.world);
                    if let Some(stay) = self.attach(found).instrument(span).await? {
                        return Ok(stay);
                    }
                }
                Err(error @ FindError::NoSuchCharacter) => {
                    return Err(Closed::new(
                        CloseReason::CharacterRefused,
                        error.to_string(),
                    ));
                }
                Err(FindError::Unavailable(why)) => tell_waiting(self.session, obstacle, why),
            }
            backoff.wait().await;
        }
    }

    /// `None` if the session has to look again.
    async fn attach(&mut self, Found { route, is_holder }: Found) -> Result<Option<Stay>, Closed> {
        self.view += 1;
        let Session {
            id,
            connection,
            admission,
            ..
        } = self.session;
        let attach = Attach {
            grant: Some(admission.grant),
            attempt: admission.attempt,
            view: self.view,
            to_holder: is_holder,
        };
        let (seat, mut news) = self.services.proxies.seat(&route, *id, connection, attach);
        let (world, epoch) = (WorldId(route.world), seat.epoch());
        *self.session.seat.lock() = Some(seat);
        let silence = Some(News::Parted(Parting::Lost(epoch)));
        match timeout(ATTACH_TIMEOUT, news.recv())
            .await
            .unwrap_or(silence)
        {
            Some(News::Attached) => Ok(Some(Stay { world, news })),
            other => self.part(world, other, false).map(|()| None),
        }
    }

    /// Gives up the seat, and notes what the next search has to know.
    fn part(&mut self, world: WorldId, news: Option<News>, attached: bool) -> Result<(), Closed> {
        self.session.seat.lock().take();
        let Some(News::Parted(parting)) = news else {
            unreachable!("a proxy reports one attachment at most, and then one parting");
        };
        debug!(?parting, "parted");
        match parting {
            Parting::Dismissed(Next::Close(close)) => {
                return Err(Closed::new(close.reason(), close.message));
            }
            Parting::Dismissed(Next::Reroute(_)) => self.trail.rerouted(),
            Parting::Dismissed(Next::Full(full)) => self.trail.turned_away(world, full),
            Parting::Lost(epoch) => self.trail.lost(Lost {
                world,
                epoch,
                attached,
            }),
        }
        Ok(())
    }
}

/// Tells the player why there is no world yet, unless that is what they were last told.
fn tell_waiting(session: &Session, obstacle: &Obstacle, message: String) {
    if obstacle.lock().replace(message.clone()).as_ref() != Some(&message) {
        tell(
            &session.connection,
            from_game::Kind::Waiting(Waiting { message }),
        );
    }
}

/// Tells the world what the connection can carry, whenever that has changed by a quarter.
async fn report_bandwidth(session: &Session) -> Infallible {
    let mut reported = 0_u32;
    loop {
        let bandwidth = session.connection.stats().bandwidth;
        let bandwidth = u32::try_from(bandwidth).unwrap_or(u32::MAX);
        if bandwidth.abs_diff(reported) > reported / 4 {
            session.send(Kind::Bandwidth(bandwidth));
            reported = bandwidth;
        }
        sleep(BANDWIDTH_INTERVAL).await;
    }
}
