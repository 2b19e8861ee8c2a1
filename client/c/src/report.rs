//! Turns a snapshot of the connection into a frame and its events.

use bytes::Bytes;
use evershard_client::{CallOutcome, Event, View, WorldEvent};

use crate::{
    buffers::Buffers,
    connection::Snapshot,
    mirror::Mirror,
    requests::Requests,
    types::{self, Entity, EventKind, Frame, Point, Portal},
};

pub fn report_events(
    snapshot: Snapshot,
    mirror: &mut Mirror,
    requests: &mut Requests,
    out: &mut Buffers,
) {
    let view = snapshot.view;
    let has_lost = matches!(snapshot.events.first(), Some(Event::Dropped { .. }));
    let is_entered = |event: &Event| matches!(event, Event::World(WorldEvent::Entered { .. }));
    let last_view_begins = snapshot.events.iter().rposition(is_entered).unwrap_or(0);
    for (index, event) in snapshot.events.into_iter().enumerate() {
        // The values of an earlier view are gone, and its ids may mean other entities now.
        let is_current = index >= last_view_begins;
        if is_entered(&event) {
            mirror.clear(out);
        } else if let Event::World(change) = &event
            && !has_lost
            && (is_current || !matches!(change, WorldEvent::Changed { .. }))
        {
            mirror.apply(change, view, out);
        }
        report_event(event, view, requests, out);
        if has_lost && index == last_view_begins {
            mirror.rebuild(view, out);
        }
    }
    // Unless outcomes were lost, these calls are unreliable ones, which have been sent.
    let outcome = if has_lost {
        CallOutcome::Unknown
    } else {
        CallOutcome::Applied
    };
    requests.end_other_calls(&snapshot.open_calls, &outcome, out);
}

fn report_event(event: Event, view: &View, requests: &mut Requests, out: &mut Buffers) {
    match event {
        Event::World(WorldEvent::Entered { world, map }) => {
            out.push(EventKind::Entered, &map, "", Bytes::new()).entity = world.0;
        }
        Event::World(WorldEvent::Left) => _ = out.tell(EventKind::Left, ""),
        Event::World(WorldEvent::SchemaChanged) => _ = out.tell(EventKind::SchemaChanged, ""),
        Event::World(WorldEvent::TerrainChanged) => _ = out.tell(EventKind::TerrainChanged, ""),
        Event::World(WorldEvent::TableChanged { name }) => {
            out.push(EventKind::TableChanged, &name, "", Bytes::new());
        }
        Event::World(WorldEvent::Rpc {
            name,
            payload,
            entity,
            tick,
        }) => {
            let event = out.push(EventKind::Rpc, &name, "", payload);
            (event.entity, event.tick) = (entity.map_or(0, |it| it.0), tick);
        }
        Event::World(WorldEvent::Outcome {
            call,
            name,
            outcome,
        }) => {
            let reply_name = view.schema().reply_name(&name).unwrap_or_default();
            requests.end_call(call, outcome, reply_name, out);
        }
        Event::World(WorldEvent::Problem(problem)) => {
            out.tell(EventKind::Problem, &problem.message).reason = problem.kind;
        }
        Event::Waiting { message } => _ = out.tell(EventKind::Waiting, &message),
        Event::Announcement { text } => _ = out.tell(EventKind::Announcement, &text),
        Event::Resuming => _ = out.tell(EventKind::Resuming, ""),
        Event::Resumed => _ = out.tell(EventKind::Resumed, ""),
        Event::HostChanged { url } => _ = out.tell(EventKind::HostChanged, &url),
        Event::Dropped { .. } => _ = out.tell(EventKind::Dropped, ""),
        Event::Closed(closed) => {
            out.tell(EventKind::Closed, &closed.to_string()).reason = closed.reason.into();
        }
        _ => {}
    }
}

/// All of a frame but its events.
pub fn describe(snapshot: &Snapshot, out: &mut Buffers) -> Frame {
    let Snapshot { view, stats, .. } = snapshot;
    out.entities.extend(view.entities().map(|entity| {
        let predicted = snapshot.predicted.filter(|_| entity.id() == view.my_id());
        let pose = predicted.or_else(|| entity.pose_at(snapshot.shown_tick));
        Entity {
            id: entity.id().0,
            pose: pose.unwrap_or_default().into(),
            has_pose: pose.is_some(),
        }
    }));
    for portal in view.portals() {
        let portal = Portal {
            corner: Point {
                x: portal.x,
                y: portal.y,
                z: portal.z,
            },
            size: Point {
                x: portal.width,
                y: portal.rise,
                z: portal.height,
            },
            map: out.text(&portal.dest_map),
        };
        out.portals.push(portal);
    }
    let (columns, rows) = view.grid().size().unwrap_or_default();
    Frame {
        entities: out.entities.as_ptr(),
        entity_count: out.entities.len(),
        portals: out.portals.as_ptr(),
        portal_count: out.portals.len(),
        map: out.text(view.map()),
        world: view.world().0,
        me: view.my_id().0,
        tick: view.tick(),
        server_tick: snapshot.server_tick,
        shown_tick: snapshot.shown_tick,
        tick_hz: view.tick_hz(),
        columns,
        rows,
        stats: types::Stats {
            round_trip_seconds: stats.round_trip.as_secs_f64(),
            loss: stats.loss(),
            bytes_sent: stats.bytes_sent,
            bytes_received: stats.bytes_received,
            resumes: stats.resumes,
        },
        ..Frame::default()
    }
}
