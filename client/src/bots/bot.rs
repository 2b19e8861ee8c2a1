//! What one bot does once it is in the world.

use std::{error::Error, fmt, sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use tokio::time::{sleep, timeout};

use super::wander;
use crate::{CallRefused, Client, Point, Random};

/// How long a bot stands when it finds nowhere to go.
const REST: Duration = Duration::from_millis(500);
/// How long a bot keeps heading for a portal.
const PORTAL_TIMEOUT: Duration = Duration::from_secs(15);

/// Whatever went wrong in a bot's turn. It is counted, and the bot goes on.
pub type TurnError = Box<dyn Error + Send + Sync>;

/// One of the bots. Clones are the same bot.
#[derive(Clone)]
pub struct Bot {
    pub(super) index: usize,
    pub(super) client: Arc<Client>,
    pub(super) random: Random,
    /// Whether it may leave its map.
    pub(super) roams: bool,
}

impl Bot {
    /// A bot for a simulation, which logs it in and out by itself.
    #[doc(hidden)]
    pub fn from_parts(index: usize, client: Arc<Client>, random: Random) -> Self {
        Self {
            index,
            client,
            random,
            roams: true,
        }
    }

    /// Its number, from 0.
    pub fn index(&self) -> usize {
        self.index
    }

    /// Its client, whose events are those since this turn began.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Its own random source, which follows from the run's seed.
    pub fn random(&self) -> &Random {
        &self.random
    }

    /// Walks to a random spot nearby, by a route that keeps off portals, and returns when it is
    /// about to arrive.
    pub async fn wander(&self) -> Result<(), CallRefused> {
        let chosen = self.client.predicted_pose().and_then(|pose| {
            let (terrain, portals, speed) = (self.client).view(|view| {
                (
                    view.terrain().clone(),
                    view.portals().to_vec(),
                    view.speed(),
                )
            });
            let route = wander::choose(&terrain, &portals, pose.point(), &self.random)?;
            let time = Duration::try_from_secs_f32(route.length / speed).ok()?;
            Some((*route.points.last()?, time))
        });
        if let Some((destination, _)) = chosen {
            self.client.move_to(destination)?;
        }
        sleep(chosen.map_or(REST, |(_, time)| time)).await;
        Ok(())
    }

    /// Walks into one of the map's portals, and returns when it has gone through or given up. It
    /// does nothing if the run was given a map to stay on.
    pub async fn take_portal(&self) -> Result<(), CallRefused> {
        let (world, portal) = self.client.view(|view| {
            let chosen = self.random.below(view.portals().len() as u64);
            (view.world(), view.portals().get(chosen as usize).cloned())
        });
        if let Some(portal) = portal.filter(|_| self.roams) {
            let x = portal.x + portal.width / 2.0;
            let z = portal.z + portal.height / 2.0;
            self.client.move_to(Point::xyz(x, portal.y, z))?;
            let has_left = self.client.wait_until(|view| view.world() != world);
            let _ = timeout(PORTAL_TIMEOUT, has_left).await;
        }
        Ok(())
    }
}

/// What bots do: one turn, which each takes again and again until the time is up. The default
/// is [`Bot::wander`].
///
/// ```
/// use evershard_client::bots::{Behaviour, Bot};
///
/// let chatty = Behaviour::new(|bot: Bot| async move {
///     if bot.random().below(4) == 0 {
///         bot.client().call_json("Say", &serde_json::json!({ "text": "ahoy" }))?;
///     }
///     Ok(bot.wander().await?)
/// });
/// ```
#[derive(Clone)]
pub struct Behaviour {
    turn: Arc<dyn Fn(Bot) -> BoxFuture<'static, Result<(), TurnError>> + Send + Sync>,
    creation: Arc<dyn Fn(usize) -> Vec<u8> + Send + Sync>,
}

impl Behaviour {
    /// A behaviour with this turn. A turn that is under way when the time is up is cancelled.
    pub fn new<Turn>(turn: impl Fn(Bot) -> Turn + Send + Sync + 'static) -> Self
    where
        Turn: Future<Output = Result<(), TurnError>> + Send + 'static,
    {
        Self {
            turn: Arc::new(move |bot| Box::pin(turn(bot))),
            creation: Arc::new(|_| Vec::new()),
        }
    }

    /// Gives each bot's character creation data, from the bot's number. By default it has none.
    pub fn with_creation(
        self,
        creation: impl Fn(usize) -> Vec<u8> + Send + Sync + 'static,
    ) -> Self {
        let creation = Arc::new(creation);
        Self { creation, ..self }
    }

    #[doc(hidden)]
    pub fn creation(&self, index: usize) -> Vec<u8> {
        (self.creation)(index)
    }

    #[doc(hidden)]
    pub async fn take_turn(&self, bot: &Bot) -> Result<(), TurnError> {
        (self.turn)(bot.clone()).await
    }
}

impl Default for Behaviour {
    fn default() -> Self {
        Self::new(|bot| async move { Ok(bot.wander().await?) })
    }
}

impl fmt::Debug for Behaviour {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Behaviour").finish_non_exhaustive()
    }
}
