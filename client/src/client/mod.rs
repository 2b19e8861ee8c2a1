//! One character's connection to the game.

mod answers;
mod driver;
mod event_queue;
pub mod lockstep;
mod state;

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use bytes::Bytes;
use evershard_protocol::proto::builtin;
use prost::{Message, Name};
use serde_json::Value;
pub(crate) use state::{Observer, Settings};
use tokio::{sync::oneshot, task::JoinHandle, time::timeout};
use tracing::Instrument;

use self::{
    driver::Driver,
    state::{SharedState, State},
};
use crate::{
    CallId, CallOutcome, CallRefused, CloseReason, Closed, CreateMatch, EnterError, Event,
    GuestKey, JoinMatch, LogOutError, LoginError, NetId, Pass, Point, Pose, RequestError, Stats,
    View, WorldEvent,
    dial::GatewayDialer,
    session::{GameSession, Move, PassOrigin, Teleport},
};

/// How long a fresh view may be without the own character: a world need not replicate at all.
const APPEARANCE_TIMEOUT: Duration = Duration::from_secs(2);

/// One character in a world.
///
/// A background task keeps the connection going, so the application may be slow, and need not
/// read events at all. The methods that are not `async` never wait, and work on any thread.
///
/// Dropping a client hangs up, and its character stays for the grace period. To save it and take
/// it out of the world, use [`Client::log_out`].
///
/// ```no_run
/// use evershard_client::{Client, Name};
///
/// fn draw(client: &Client) {
///     client.view(|view| {
///         for (entity, name) in view.all::<Name>() {
///             println!("{:?} is at {:?}", name.name, client.interpolated(entity.id()));
///         }
///     });
/// }
/// ```
pub struct Client {
    state: Arc<SharedState>,
    driver: JoinHandle<()>,
    pub(crate) origin: PassOrigin,
    /// The id of the next social request. It starts at random, since an earlier login may still be owed answers.
    pub(crate) next_request: AtomicU32,
}

impl Client {
    pub(crate) async fn connect(
        dialer: GatewayDialer,
        settings: Settings,
        pass: Pass,
    ) -> Result<Self, LoginError> {
        let named = [vec![pass.game], pass.alternatives].concat();
        // The token is good at any game gateway.
        let others = dialer.discovery.game_gateways();
        let first = dialer.connect_or(&named, others).await?;
        let random = dialer.random.clone();
        let next_request = AtomicU32::new(random.below(1 << 31) as u32);
        let session = GameSession::new(settings.session, first.gateway, pass.token, random);
        let state = SharedState::new(State::new(session, settings));
        state.change(|state| state.set_connection(Some((first.connection, first.cut))));
        let driver = Driver {
            state: state.clone(),
            dialer,
            inbox: Some(first.inbox),
            next: None,
            dialling: None,
        };
        let driver = tokio::spawn(driver.run().in_current_span());
        let client = Self {
            state,
            driver,
            origin: pass.origin,
            next_request,
        };
        let has_view = || {
            client
                .state
                .read(|state| state.session.viewer.view().map(drop))
        };
        client.state.wait_for(has_view).await?;
        client.await_own_character().await;
        Ok(client)
    }

    /// If it entered as a guest, the key with which that guest signs in again.
    pub fn guest_key(&self) -> Option<&GuestKey> {
        self.origin.guest_key.as_ref()
    }

    /// Reads what the character sees. Between two worlds, and after the connection has ended,
    /// that is what it saw last. Packets wait meanwhile, so be quick.
    ///
    /// # Panics
    ///
    /// If `read` makes this client move or call, or takes its events. It may ask for poses.
    pub fn view<T>(&self, read: impl FnOnce(&View) -> T) -> T {
        self.state.read(|state| read(state.view()))
    }

    /// Waits until `condition` holds for the view. It is tried now, and after each packet.
    pub async fn wait_until(&self, mut condition: impl FnMut(&View) -> bool) -> Result<(), Closed> {
        let holds = || self.view(&mut condition).then_some(());
        self.state.wait_for(holds).await
    }

    /// The next event, or `None` after [`Event::Closed`]. Cancel-safe.
    pub async fn next_event(&self) -> Option<Event> {
        self.state.wait_for(|| self.try_event()).await.ok()
    }

    /// The next event, if there is one.
    pub fn try_event(&self) -> Option<Event> {
        self.state.change_quietly(|state| state.events.pop())
    }

    /// Takes the next RPC of type `R` out of the events, and leaves the others. Cancel-safe.
    pub async fn next_rpc<R: Name + Default>(&self) -> Result<R, Closed> {
        self.take_event(Event::rpc).await
    }

    /// Takes the outcome of a reliable call out of the events, and leaves the others. It must not
    /// have been read already. Cancel-safe.
    pub async fn outcome(&self, of: CallId) -> Result<CallOutcome, Closed> {
        self.take_event(|event| match event {
            Event::World(WorldEvent::Outcome { call, outcome, .. }) if *call == of => {
                Some(outcome.clone())
            }
            _ => None,
        })
        .await
    }

    /// Calls an RPC. A reliable one is applied at most once and in order, and ends in a
    /// [`WorldEvent::Outcome`]. Between two worlds, calls wait for the next.
    pub fn call<M: Name>(&self, message: &M) -> Result<CallId, CallRefused> {
        self.call_then(message, |_, call| call)
    }

    /// Calls any RPC of the world's schema, by its full or short name.
    pub fn call_json(&self, name: &str, value: &Value) -> Result<CallId, CallRefused> {
        let schema = self.view(|view| view.schema().clone());
        let payload = schema.rpc_from_json(name, value)?;
        self.call_bytes(name, payload.into())
    }

    /// The same with the message's protobuf bytes.
    pub fn call_bytes(&self, name: &str, payload: Bytes) -> Result<CallId, CallRefused> {
        self.state.change(|state| state.call(name, payload))
    }

    /// Calls an RPC that has a typed reply, and waits for that.
    pub async fn request<Reply: Name + Default>(
        &self,
        message: &impl Name,
    ) -> Result<Reply, RequestError> {
        self.view(|view| check_reply_type(view, message, &Reply::full_name()))?;
        let (done, outcome) = oneshot::channel();
        self.call_then(message, |state, call| {
            state.answers.requests.insert(call, done)
        })?;
        match outcome.await {
            Ok(CallOutcome::Replied(reply)) => {
                Reply::decode(reply).map_err(|error| RequestError::WrongType(error.to_string()))
            }
            Ok(CallOutcome::Applied) => Err(RequestError::NoReply),
            Ok(CallOutcome::Refused(reason)) => Err(RequestError::Refused(reason)),
            _ => Err(RequestError::Unknown),
        }
    }

    /// Walks to `destination`, by a route that the server finds. On a 3D map, its height tells the
    /// storeys apart.
    pub fn move_to(&self, destination: Point) -> Result<CallId, CallRefused> {
        let command = Move::To(destination);
        match self.view(|view| view.terrain().mesh().is_some()) {
            true => self.make_move(&builtin::MoveTo3d::from(destination), command),
            false => self.make_move(&waypoint(destination), command),
        }
    }

    /// Walks straight from one waypoint to the next. The server checks them.
    pub fn walk(&self, waypoints: &[Point]) -> Result<CallId, CallRefused> {
        let path = builtin::WalkPath {
            waypoints: waypoints.iter().copied().map(waypoint).collect(),
        };
        self.make_move(
            &path,
            Move::Walk(waypoints.iter().map(|it| it.with_height(0.0)).collect()),
        )
    }

    /// Moves in `direction`, sliding along walls, until told otherwise.
    pub fn steer(&self, direction: Point) -> Result<CallId, CallRefused> {
        let (dx, dz) = (direction.x, direction.z);
        self.make_move(&builtin::Steer { dx, dz }, Move::Steer(direction))
    }

    /// Stands still.
    pub fn stop(&self) -> Result<CallId, CallRefused> {
        self.make_move(&builtin::Stop {}, Move::Stop)
    }

    /// Asks to go to a map, and returns once there. Those who name the same `party` share a
    /// dungeon; it may be empty.
    pub async fn enter(&self, map: &str, party: &str) -> Result<(), EnterError> {
        let request = builtin::Enter::map(map).party(party);
        self.travel(&request, Some(map)).await
    }

    /// Opens a match, and returns once there. Its [`MatchInfo`](crate::MatchInfo) follows as an
    /// RPC, with the code.
    pub async fn create_match(&self, request: &CreateMatch) -> Result<(), EnterError> {
        self.travel(request, Some(&request.map)).await
    }

    /// Takes a seat in a match, and returns on arrival. Its [`MatchInfo`](crate::MatchInfo)
    /// follows as an RPC.
    pub async fn join_match(&self, request: &JoinMatch) -> Result<(), EnterError> {
        self.travel(request, None).await
    }

    async fn travel(&self, request: &impl Name, map: Option<&str>) -> Result<(), EnterError> {
        let (done, result) = oneshot::channel();
        self.call_then(request, |state, call| {
            state.answers.teleport = Some((Teleport::new(call, map, state.view()), done));
        })?;
        let result = result.await.unwrap_or(Err(EnterError::Superseded));
        self.await_own_character().await;
        result
    }

    /// Logs out once every call has its outcome, and returns when the character is saved. Durable
    /// RPCs that were still owed can then be read as events.
    pub async fn log_out(&self) -> Result<(), LogOutError> {
        self.state.change(|state| state.session.viewer.log_out());
        let veto = || (self.state).read(|it| it.session.viewer.logout_veto().map(str::to_owned));
        match self.state.wait_for(veto).await {
            Ok(reason) => Err(LogOutError::Vetoed(reason)),
            Err(closed) if closed.reason == CloseReason::LoggedOut => Ok(()),
            Err(closed) => Err(closed.into()),
        }
    }

    /// Waits until the connection has ended for good.
    pub async fn closed(&self) -> Closed {
        let Err(closed) = (self.state.wait_for(|| None::<std::convert::Infallible>)).await;
        closed
    }

    /// Whether the connection has ended for good.
    pub fn is_closed(&self) -> bool {
        self.state.read(|state| state.session.closed.is_some())
    }

    /// The tick that the world is at now. Within one view it rises smoothly and never falls.
    pub fn server_tick(&self) -> f64 {
        self.state.read(|it| it.session.server_tick(it.now()))
    }

    /// The tick to draw others at: a little in the past, and further on a link with more jitter.
    /// Calls tell the server of it, so that a shot hits what the player saw.
    pub fn shown_tick(&self) -> f64 {
        self.state.read(|it| it.session.shown_tick(it.now()))
    }

    /// Where to draw another entity: its pose at [`Client::shown_tick`].
    pub fn interpolated(&self, entity: NetId) -> Option<Pose> {
        self.view(|view| view.entity(entity)?.pose_at(self.shown_tick()))
    }

    /// Where to draw the own character. It answers to a move at once, blends the server's
    /// corrections in, and comes to rest exactly where the server says.
    pub fn predicted_pose(&self) -> Option<Pose> {
        self.state.read(|it| it.session.predicted_pose(it.now()))
    }

    /// How the connection is doing.
    pub fn stats(&self) -> Stats {
        self.state.read(State::stats)
    }

    /// Loses every packet of the present connection from now on. A new one is not affected.
    #[doc(hidden)]
    pub fn cut_link(&self) {
        if let Some((_, cut)) = self.state.read(|state| state.connection.clone()) {
            cut.store(true, Ordering::Relaxed);
        }
    }

    /// Holds packets back while `read` runs, so that it finds the events and the view in step.
    #[doc(hidden)]
    pub fn without_packets<T>(&self, read: impl FnOnce() -> T) -> T {
        self.state.hold(read)
    }

    /// The calls that are not sent or not answered yet, oldest first.
    #[doc(hidden)]
    pub fn open_calls(&self) -> Vec<CallId> {
        (self.state).read(|state| state.session.viewer.open_calls().collect())
    }

    /// Reads the view, unless the client is between two worlds or connections.
    pub(crate) fn live_view<T>(&self, read: impl FnOnce(&View) -> T) -> Option<T> {
        (self.state).read(|state| {
            state
                .session
                .viewer
                .is_attached()
                .then(|| read(state.view()))
        })
    }

    pub(crate) async fn await_own_character(&self) {
        let appeared = self.wait_until(|view| view.me().and_then(|me| me.motion()).is_some());
        let _ = timeout(APPEARANCE_TIMEOUT, appeared).await;
    }

    pub(crate) async fn take_event<T>(
        &self,
        pick: impl Fn(&Event) -> Option<T>,
    ) -> Result<T, Closed> {
        let take = || self.state.change_quietly(|state| state.events.take(&pick));
        self.state.wait_for(take).await
    }

    fn make_move(&self, message: &impl Name, command: Move) -> Result<CallId, CallRefused> {
        self.call_then(message, |state, call| {
            state.session.expect_move(state.now(), call, command);
            call
        })
    }

    /// `then` runs before the call can have an outcome.
    fn call_then<M: Name, T>(
        &self,
        message: &M,
        then: impl FnOnce(&mut State, CallId) -> T,
    ) -> Result<T, CallRefused> {
        let (name, payload) = (M::full_name(), Message::encode_to_vec(message));
        self.state.change(|state| {
            let call = state.call(&name, payload.into())?;
            Ok(then(state, call))
        })
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let closed = Closed::new(CloseReason::Unspecified, "the client hung up");
        self.state.change(|state| state.close(closed));
        self.driver.abort();
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (me, world) = self.view(|view| (view.my_id(), view.world()));
        let mut client = f.debug_struct("Client");
        (client.field("me", &me).field("world", &world)).finish_non_exhaustive()
    }
}

fn waypoint(Point { x, z, .. }: Point) -> builtin::MoveTo {
    builtin::MoveTo { x, z }
}

/// An RPC that the world does not accept passes here, and is refused as any call of it is.
fn check_reply_type<M: Name>(view: &View, _: &M, reply: &str) -> Result<(), RequestError> {
    let (schema, name) = (view.schema(), M::full_name());
    let is_accepted = schema.callable_names().any(|callable| callable == name);
    match schema.reply_name(&name) {
        declared if !is_accepted || declared == Some(reply) => Ok(()),
        declared => Err(RequestError::WrongType(format!(
            "{name} is answered by {}, not by {reply}",
            declared.unwrap_or("nothing")
        ))),
    }
}
