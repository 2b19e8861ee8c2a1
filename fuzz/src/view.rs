//! What a client reads from a world: frames and state packets.

use std::{collections::BTreeSet, fs, path::PathBuf};

use bytes::Bytes;
use evershard_protocol::{
    ids::NetId,
    wire::{CallId, Event, Transmit, View, Viewer, packet::Header},
};
use serde_json::Value;

use crate::{
    Target, damage, playthrough,
    steps::{self, step},
};

/// The steps are what arrives, and what the application does.
pub const VIEW: Target = Target {
    check,
    seeds,
    damage: damage::script,
};

const FRAME: u8 = 0;
const DATAGRAM: u8 = 1;
const CALL: u8 = 2;
const LOG_OUT: u8 = 3;
const DISCONNECT: u8 = 4;
const CLOSE: u8 = 5;
const ACKNOWLEDGE: u8 = 6;

/// What an application knows from the events alone.
#[derive(Default)]
struct Mirror {
    entities: BTreeSet<NetId>,
    open_calls: BTreeSet<CallId>,
}

fn check(input: &[u8]) -> bool {
    let (mut viewer, mut mirror) = (Viewer::default(), Mirror::default());
    viewer.report_motion(true);
    for (kind, bytes) in steps::read(input) {
        let bytes = Bytes::copy_from_slice(bytes);
        let mut result = Ok(());
        match kind {
            FRAME => result = viewer.handle_frame(bytes),
            DATAGRAM => {
                check_header(&bytes);
                result = viewer.handle_datagram(bytes);
            }
            CALL => {
                let call = viewer.call(&String::from_utf8_lossy(&bytes), Bytes::new(), 0);
                mirror.open_calls.extend(call);
            }
            LOG_OUT => viewer.log_out(),
            DISCONNECT => viewer.handle_disconnect(),
            CLOSE => viewer.handle_close(),
            ACKNOWLEDGE.. => viewer.acknowledge(),
        }
        if result.is_err() {
            // The application still has the view.
            viewer.view().map(draw);
            return false;
        }
        while viewer.poll_transmit().is_some() {}
        mirror.follow(&mut viewer);
    }
    viewer.view().map(draw).is_some()
}

fn check_header(mut packet: &[u8]) {
    if let Ok(header) = Header::decode(&mut packet) {
        let mut written = Vec::new();
        header.encode(&mut written);
        assert_eq!(Header::decode(&mut &written[..]), Ok(header));
    }
}

impl Mirror {
    fn follow(&mut self, viewer: &mut Viewer) {
        while let Some(event) = viewer.poll_event() {
            let is_consistent = match &event {
                Event::Entered { .. } => {
                    self.entities.clear();
                    true
                }
                Event::Spawned { entity, .. } => self.entities.insert(*entity),
                Event::Despawned { entity, .. } => self.entities.remove(entity),
                Event::Moved { entity, .. }
                | Event::Changed { entity, .. }
                | Event::Removed { entity, .. } => self.entities.contains(entity),
                Event::Outcome { call, .. } => self.open_calls.remove(call),
                _ => true,
            };
            assert!(is_consistent, "{event:?}");
        }
        let in_view = viewer.view().into_iter().flat_map(View::entities);
        let in_view = in_view.map(|entity| entity.id());
        assert!(in_view.eq(self.entities.iter().copied()));
    }
}

fn draw(view: &View) {
    let _a_value_may_be_malformed = view.to_json();
    for entity in view.entities() {
        for ahead in [-1.5, 0.0, 30.5] {
            if let Some(pose) = entity.pose_at(view.tick() as f64 + ahead) {
                let numbers = [pose.x, pose.y, pose.z, pose.yaw];
                let is_finite = numbers.iter().all(|it| it.is_finite());
                assert!(is_finite, "{:?}", entity.motion());
            }
        }
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let list =
        |path: PathBuf| -> Vec<Value> { serde_json::from_slice(&fs::read(path).unwrap()).unwrap() };
    let folder = PathBuf::from(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/vectors"));
    let opening = list(folder.join("opening.json"));
    let files = fs::read_dir(folder.join("cases")).unwrap();
    let files = BTreeSet::from_iter(files.map(|file| file.unwrap().path()));
    let vectors = files.into_iter().flat_map(list).map(|case| {
        let opening = opening.iter().filter(|_| case["opening"] != false);
        let all = opening.chain(case["steps"].as_array().unwrap());
        Vec::from_iter(all.map(from_vector))
    });
    let played = playthrough::all().into_iter().map(|play| {
        Vec::from_iter(play.client().heard.iter().map(|heard| match heard {
            Transmit::Frame(_, bytes) => step(FRAME, bytes),
            Transmit::Datagram(bytes) => step(DATAGRAM, bytes),
        }))
    });
    vectors
        .chain(played)
        .map(|steps| steps::join(&steps))
        .collect()
}

fn from_vector(vector: &Value) -> Vec<u8> {
    let bytes = |key: &str| Some(hex::decode(vector[key].as_str()?.replace(' ', "")).unwrap());
    match (
        bytes("frame"),
        bytes("datagram"),
        vector["call"]["name"].as_str(),
        vector["do"].as_str(),
    ) {
        (Some(frame), ..) => step(FRAME, &frame),
        (_, Some(datagram), ..) => step(DATAGRAM, &datagram),
        (.., Some(name), _) => step(CALL, name.as_bytes()),
        (.., Some("log_out")) => vec![LOG_OUT],
        (.., Some("disconnect")) => vec![DISCONNECT],
        (.., Some("close")) => vec![CLOSE],
        _ => vec![ACKNOWLEDGE],
    }
}
