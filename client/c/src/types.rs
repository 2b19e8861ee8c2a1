//! The structs and enums of the header. `Native.cs` in the C# client repeats their layout.

use std::ffi::{c_char, c_void};

/// A handle. No client has the number 0, and no number is used twice.
pub type Client = u64;

/// How a function or a request has ended.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Status {
    /// It worked.
    #[default]
    Ok,
    /// There is no such entity, component or table in view.
    NotFound,
    /// A pointer is NULL, a string is not UTF-8, or a value makes no sense.
    BadArgument,
    /// The handle is 0, was freed, or never was one.
    BadHandle,
    /// The library is not of the header's version.
    WrongVersion,
    /// Something else has to come first, such as signing in.
    WrongState,
    /// The client is in use by another thread, or by the function that is calling back.
    Busy,
    /// The answer is no, and nothing was done.
    Refused,
    /// The world or the connection was lost before the answer came. It ran at most once.
    Unknown,
    /// No server was reached.
    Unreachable,
    /// The connection has ended.
    Closed,
    /// The request was cancelled, or a later one took its place.
    Cancelled,
    /// Memory ran out, or the library has a bug.
    Internal,
}

/// UTF-8 text. Whatever the library hands out has a NUL after its `size` bytes, and is never NULL.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Text {
    pub data: *const c_char,
    pub size: usize,
}

impl Default for Text {
    fn default() -> Self {
        let data = c"".as_ptr();
        Self { data, size: 0 }
    }
}

/// Bytes. `data` may be NULL if `size` is 0.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Data {
    pub data: *const u8,
    pub size: usize,
}

impl Data {
    pub fn of(bytes: &[u8]) -> Self {
        let (data, size) = (bytes.as_ptr(), bytes.len());
        Self { data, size }
    }
}

/// A place or a direction. The axes are right-handed with y up. On a tile map x runs right and z down.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Point {
    pub x: f32,
    pub y: f32,
    pub z: f32,
}

/// A place and an orientation.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Pose {
    pub position: Point,
    /// Radians from the x axis towards the z axis.
    pub yaw: f32,
    /// The quaternion (x, y, z, w) that turns a model which looks along x, with y up: by the entity's
    /// Orientation if it has one, and otherwise by its yaw.
    pub rotation: [f32; 4],
    /// Whether the entity has an Orientation, and so may pitch and roll.
    pub has_orientation: bool,
    /// Whether it goes through the air, and not along the ground.
    pub is_flying: bool,
}

/// A client's settings. All zero is the default.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Options {
    /// Close when the connection drops, instead of resuming.
    pub no_resume: bool,
    /// Show the own character's moves only once the server has made them.
    pub no_prediction: bool,
    /// How many events may wait for a poll. 0 means 32,768.
    pub event_capacity: u32,
}

/// How an account proves itself.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum AccountKind {
    /// `name`, with the password in `secret`.
    Named,
    /// The same, and the account is created if it is missing.
    Register,
    /// A guest, with its key in `secret`. Without a key, a new guest.
    Guest,
    /// A JWT from the studio's identity provider, in `secret`.
    Token,
    /// A reset code in `name`, and the new password in `secret`. Only for evershard_sign_in.
    Reset,
}

/// Whom to sign in as. A string that is not needed may be NULL.
#[repr(C)]
pub struct Account {
    /// An EvershardAccountKind.
    pub kind: u32,
    pub name: *const c_char,
    pub secret: *const c_char,
}

/// What has happened. Each kind names the fields that it sets. Skip the kinds that you do not need.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum EventKind {
    /// A `request` has ended with a `status`. If it failed, `text` says why, and `reason` is an
    /// evershard_Refusal after a login gateway's refusal, or an evershard_CloseReason if it closed.
    #[default]
    Done,
    /// One of the characters that a `request` lists or creates: its id in `entity`, its `name`, and
    /// the game's summary in `data`.
    Character,
    /// A fresh view of the map `name` and the world `entity`: after a login, a teleport, a resume or
    /// the world's reload. All entities of the last view have despawned before it.
    Entered,
    /// The character is saved and has left its world.
    Left,
    /// A plugin has come or gone.
    SchemaChanged,
    /// The table `name` has arrived, or has a new version.
    TableChanged,
    /// An `entity` came into view at `tick`.
    Spawned,
    /// An `entity` left the view at `tick`, which is 0 if the whole view is replaced.
    Despawned,
    /// An `entity`'s component `name` was added or changed at `tick`. `data` is its latest value.
    Changed,
    /// An `entity`'s component `name` was removed or hidden at `tick`.
    Removed,
    /// The world sent the message `name`, as `data`, at `tick`, about `entity` unless that is 0.
    Rpc,
    /// Something asked for earlier has failed: `text`, and an evershard_ProblemKind in `reason`.
    Problem,
    /// The character's world is not running just now. `text` is for the player.
    Waiting,
    /// An operator's `text` to every player.
    Announcement,
    /// The connection has dropped, and the client is trying another.
    Resuming,
    /// The connection is back.
    Resumed,
    /// Polls were so far apart that events are lost. All entities despawn and spawn again.
    Dropped,
    /// The connection has ended for good: `text`, and an evershard_CloseReason in `reason`.
    Closed,
    /// The game has moved to another player's host, whose URL is in `text`.
    HostChanged,
    /// On a map whose terrain is fetched in parts, the client has another part of it.
    TerrainChanged,
}

/// Something that has happened. Messages are named in full, as in "ships.Wallet".
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Event {
    pub kind: EventKind,
    pub status: Status,
    pub reason: i32,
    pub request: u64,
    pub entity: u64,
    pub tick: u64,
    pub name: Text,
    pub text: Text,
    pub data: Data,
}

/// An entity in view.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Entity {
    pub id: u64,
    /// Where to draw it now: predicted for the own character, and interpolated for the others.
    pub pose: Pose,
    /// Whether it has a position at all.
    pub has_pose: bool,
}

/// An area that leads to another map.
#[repr(C)]
pub struct Portal {
    /// Its least corner.
    pub corner: Point,
    pub size: Point,
    pub map: Text,
}

/// How the connection is doing.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Stats {
    pub round_trip_seconds: f64,
    /// The share of sent packets that were lost, from 0 to 1.
    pub loss: f64,
    pub bytes_sent: u64,
    pub bytes_received: u64,
    pub resumes: u64,
}

/// What a poll gives. Before the first world, all but `events` is zero or empty.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Frame {
    /// Since the last poll, in order. The rest of the frame already reflects them.
    pub events: *const Event,
    pub event_count: usize,
    /// In the order of their ids.
    pub entities: *const Entity,
    pub entity_count: usize,
    pub portals: *const Portal,
    pub portal_count: usize,
    pub map: Text,
    pub world: u64,
    /// The id of the own character.
    pub me: u64,
    /// The latest tick that the client has heard of.
    pub tick: u64,
    /// The tick that the world is at now. It rises smoothly.
    pub server_tick: f64,
    /// The tick that other entities are drawn at, a little in the past.
    pub shown_tick: f64,
    pub tick_hz: u32,
    /// A tile map's size, or 0 on any other map.
    pub columns: u32,
    pub rows: u32,
    pub stats: Stats,
}

/// What is on a tile.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum Tile {
    Free,
    /// One of the map's walls, or outside the map.
    Wall,
    /// An entity in view blocks it.
    Obstacle,
    /// It is too far from the character, on a map whose terrain is fetched in parts.
    Unknown,
}

/// A data table.
#[repr(C)]
pub struct Table {
    /// The full name of a row's message.
    pub row_type: Text,
    pub rows: *const Data,
    pub row_count: usize,
}

/// What a lockstep operation is.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum OperationKind {
    /// `character` takes the seat, with the `data` that gameplay gave.
    Join,
    /// The seat is given up.
    Leave,
    /// The seat's player submitted `data`.
    Input,
}

/// One thing that happens in a lockstep frame.
#[repr(C)]
pub struct Operation {
    pub kind: OperationKind,
    pub seat: u32,
    pub character: u64,
    pub data: Data,
}

/// A game's lockstep simulation, which must come out the same on every machine. Its functions are
/// called only inside evershard_lockstep_step, with `user`, and must not throw. What they are given
/// is valid until they return; what they return stays theirs, and must last until the next is called
/// or the step ends.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Simulation {
    pub user: *mut c_void,
    /// Replaces the state. Returns NULL, or why it cannot.
    pub load: Option<unsafe extern "C" fn(user: *mut c_void, state: Data) -> *const c_char>,
    /// Gives all of the state, in at most 1 MiB. Equal states must give equal bytes.
    pub save: Option<unsafe extern "C" fn(user: *mut c_void, state: *mut Data)>,
    /// Runs a frame.
    pub step: Option<
        unsafe extern "C" fn(
            user: *mut c_void,
            frame: u64,
            operations: *const Operation,
            count: usize,
        ),
    >,
    /// A number that differs whenever the state does. If NULL, it is made from `save`.
    pub hash: Option<unsafe extern "C" fn(user: *mut c_void) -> u64>,
}

/// What a lockstep step did.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub enum StepKind {
    /// Nothing, until more arrives.
    #[default]
    Idle,
    /// It ran `frame`, after which the state has `hash`.
    Ran,
    /// It loaded the state after `frame`. `cause` is an evershard_ResyncCause.
    Resynced,
    /// The `odd` characters' hashes differ after `frame`. If `outvoted` they are resynced, and otherwise the match ends.
    Desync,
    /// `frame` was the match's last. `cause` is an evershard_EndCause.
    Ended,
    /// There is no match to follow just now, for `reason`.
    NoMatch,
    /// The simulation refused the state, for `reason`.
    Failed,
}

/// The result of a lockstep step.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Step {
    pub kind: StepKind,
    pub cause: i32,
    pub frame: u64,
    pub hash: u64,
    pub reason: Text,
    pub odd: *const u64,
    pub odd_count: usize,
    /// How many frames have arrived and are not run yet.
    pub frames_ready: usize,
    /// The own character's, if it `has_seat`.
    pub seat: u32,
    pub has_seat: bool,
    pub outvoted: bool,
}

impl From<Point> for evershard_client::Point {
    fn from(Point { x, y, z }: Point) -> Self {
        Self::xyz(x, y, z)
    }
}

impl From<evershard_client::Pose> for Pose {
    fn from(pose: evershard_client::Pose) -> Self {
        let (x, y, z, yaw) = (pose.x, pose.y, pose.z, pose.yaw);
        // A yaw from x towards z is a negative turn about y.
        let (sin, cos) = (-yaw / 2.0).sin_cos();
        Self {
            position: Point { x, y, z },
            yaw,
            rotation: (pose.orientation).map_or([0.0, sin, 0.0, cos], |it| it.to_array()),
            has_orientation: pose.orientation.is_some(),
            is_flying: pose.flying,
        }
    }
}
