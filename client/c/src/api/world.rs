use std::{ffi::c_char, mem::MaybeUninit};

use bytes::Bytes;
use evershard_client::{CallId, CreateMatch, JoinMatch, NetId};
use evershard_protocol::proto::builtin::Enter;
use prost::{Message, Name};

use crate::{
    boundary::{required, slice, start, text, with_session},
    failure::{Failure, Result},
    requests::Answer,
    types::{Client, Data, Point, Pose, Status, Table, Tile},
};

/// Calls an RPC with a message's protobuf bytes. A reliable call is applied at most once and in order,
/// and is done when the world has answered: with a reply's `name` and `data`, if it has one. An
/// unreliable call is done once it is sent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evershard_call(
    client: Client,
    name: *const c_char,
    message: Data,
    request: Option<&mut MaybeUninit<u64>>,
) -> Status {
    start(client, request, |session| {
        session.call(unsafe { text(name, "name") }?, unsafe { copy(message) }?)
    })
}

/// Calls an RPC that leads to another world, and is done on arrival: evershard.builtin.Enter,
/// evershard.services.CreateMatch or evershard.services.JoinMatch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evershard_travel(
    client: Client,
    name: *const c_char,
    message: Data,
    request: Option<&mut MaybeUninit<u64>>,
) -> Status {
    start(client, request, |session| {
        let (name, message) = (unsafe { text(name, "name") }?, unsafe { copy(message) }?);
        let client = session.client()?;
        let bad = |error| Failure::new(Status::BadArgument, error);
        let requests = &mut session.requests;
        if name == Enter::full_name() {
            let Enter { map, party } = Enter::decode(message).map_err(bad)?;
            requests.spawn(async move { done(client.enter(&map, &party).await) })
        } else if name == CreateMatch::full_name() {
            let create = CreateMatch::decode(message).map_err(bad)?;
            requests.spawn(async move { done(client.create_match(&create).await) })
        } else if name == JoinMatch::full_name() {
            let join = JoinMatch::decode(message).map_err(bad)?;
            requests.spawn(async move { done(client.join_match(&join).await) })
        } else {
            let message = format!("{name} is not Enter, CreateMatch or JoinMatch; call it instead");
            Err(Failure::new(Status::BadArgument, message))
        }
    })
}

/// Logs out once every call has its outcome, and is done when the character is saved.
#[unsafe(no_mangle)]
pub extern "C" fn evershard_log_out(
    client: Client,
    request: Option<&mut MaybeUninit<u64>>,
) -> Status {
    start(client, request, |session| {
        let client = session.client()?;
        (session.requests).spawn(async move { done(client.log_out().await) })
    })
}

/// Walks to `destination`, by a route that the server finds. Like each move, it is predicted, and is
/// done when the world has taken it, not on arrival.
#[unsafe(no_mangle)]
pub extern "C" fn evershard_move_to(
    client: Client,
    destination: Point,
    request: Option<&mut MaybeUninit<u64>>,
) -> Status {
    make_move(client, request, |client| {
        Ok(client.move_to(destination.into())?)
    })
}

/// Walks straight from one waypoint to the next. The server checks them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evershard_walk(
    client: Client,
    waypoints: *const Point,
    count: usize,
    request: Option<&mut MaybeUninit<u64>>,
) -> Status {
    make_move(client, request, |client| {
        let waypoints = unsafe { slice(waypoints, count, "waypoints") }?;
        Ok(client.walk(&Vec::from_iter(waypoints.iter().map(|&it| it.into())))?)
    })
}

/// Moves in `direction` along the ground, sliding along walls, until told otherwise.
#[unsafe(no_mangle)]
pub extern "C" fn evershard_steer(
    client: Client,
    direction: Point,
    request: Option<&mut MaybeUninit<u64>>,
) -> Status {
    make_move(
        client,
        request,
        |client| Ok(client.steer(direction.into())?),
    )
}

/// Stands still.
#[unsafe(no_mangle)]
pub extern "C" fn evershard_stop(client: Client, request: Option<&mut MaybeUninit<u64>>) -> Status {
    make_move(client, request, |client| Ok(client.stop()?))
}

/// The protobuf bytes of an entity's component, by its full name, as of the last poll.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evershard_component(
    client: Client,
    entity: u64,
    name: *const c_char,
    value: Option<&mut MaybeUninit<Data>>,
) -> Status {
    with_session(client, |session| {
        let name = unsafe { text(name, "name") }?;
        let missing = || not_found(format!("no entity {entity} with a {name} is in view"));
        let value = required(value, "value")?;
        let found = session.mirror.component(NetId(entity), name);
        value.write(Data::of(found.ok_or_else(missing)?));
        Ok(())
    })
}

/// Where the server has an entity at a recent tick, which may lie between two.
#[unsafe(no_mangle)]
pub extern "C" fn evershard_pose_at(
    client: Client,
    entity: u64,
    tick: f64,
    pose: Option<&mut MaybeUninit<Pose>>,
) -> Status {
    with_session(client, |session| {
        let pose = required(pose, "pose")?;
        if !tick.is_finite() {
            return Err(Failure::new(
                Status::BadArgument,
                format!("{tick} is no tick"),
            ));
        }
        pose.write(session.read(|view, _| {
            let found = view.entity(NetId(entity)).and_then(|it| it.pose_at(tick));
            let missing = || not_found(format!("no entity {entity} with a position is in view"));
            found.map(Pose::from).ok_or_else(missing)
        })?);
        Ok(())
    })
}

/// What is on the tile whose least corner is at x = `column`, z = `row`.
#[unsafe(no_mangle)]
pub extern "C" fn evershard_tile(
    client: Client,
    column: i32,
    row: i32,
    tile: Option<&mut MaybeUninit<Tile>>,
) -> Status {
    with_session(client, |session| {
        required(tile, "tile")?.write(session.read(|view, _| {
            let centre = evershard_client::Point::tile_centre(column, row);
            Ok(match view.grid().is_blocked(column, row) {
                true if view.grid().contains(centre) && !view.grid().is_known(column, row) => {
                    Tile::Unknown
                }
                true => Tile::Wall,
                false if view.terrain().is_in_obstacle(centre) => Tile::Obstacle,
                false => Tile::Free,
            })
        })?);
        Ok(())
    })
}

/// A data table that the game sends to clients. It arrives just after a view begins.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evershard_table(
    client: Client,
    name: *const c_char,
    table: Option<&mut MaybeUninit<Table>>,
) -> Status {
    with_session(client, |session| {
        let name = unsafe { text(name, "name") }?;
        required(table, "table")?.write(session.read(|view, out| {
            let missing = || not_found(format!("no table named {name:?} has arrived"));
            let (row_type, rows) = view.tables().encoded(name).ok_or_else(missing)?;
            let rows = rows.iter().map(|row| out.data(row.clone())).collect();
            let row_type = out.text(row_type);
            let rows = out.tables.push_mut(rows);
            Ok(Table {
                row_type,
                rows: rows.as_ptr(),
                row_count: rows.len(),
            })
        })?);
        Ok(())
    })
}

fn make_move(
    client: Client,
    request: Option<&mut MaybeUninit<u64>>,
    make: impl FnOnce(&evershard_client::Client) -> Result<CallId>,
) -> Status {
    start(client, request, |session| {
        let call = make(&*session.client()?)?;
        Ok(session.requests.add_call(call))
    })
}

fn done(result: std::result::Result<(), impl Into<Failure>>) -> Result<Answer> {
    result.map(|()| Answer::default()).map_err(Into::into)
}

unsafe fn copy(message: Data) -> Result<Bytes> {
    unsafe { slice(message.data, message.size, "message") }.map(Bytes::copy_from_slice)
}

fn not_found(message: String) -> Failure {
    Failure::new(Status::NotFound, message)
}
