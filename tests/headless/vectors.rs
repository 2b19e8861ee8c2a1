//! The wire test vectors, which the web client passes too. `tests/vectors/README.md` has the format.

use std::{collections::BTreeSet, fs, iter, path::PathBuf};

use anyhow::{bail, ensure};
use bytes::Bytes;
use evershard_protocol::{
    ids::NetId,
    wire::{
        CallId, CallOutcome, Event, Transmit, View, Viewer, WireError, motion::Pose, short_name,
    },
};
use serde_json::{Map, Value, json};

const TOLERANCE: f64 = 1e-5;

#[test]
fn the_client_passes_the_wire_vectors() {
    let (opening, cases) = vectors();
    assert!(!cases.is_empty());

    let failure = |case: &Value| {
        let mut client = Client::default();
        client.viewer.report_motion(true);
        let opening = opening.iter().filter(|_| case["opening"] != false);
        let mut steps = opening.chain(list(&case["steps"]));
        let why = steps.find_map(|step| client.take(step).err())?;
        Some(format!("{}: {why}", case["name"]))
    };
    let failures: Vec<String> = cases.iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

/// Each message of each case in turn is damaged, and the rest of the case follows it.
#[test]
fn no_damage_to_the_vectors_panics_the_client() {
    let (opening, cases) = vectors();
    let (mut random, mut verdicts) = (fastrand::Rng::with_seed(1), [0; 2]);
    for case in cases {
        let steps = opening.iter().chain(list(&case["steps"]));
        let messages = steps.flat_map(|step| ["frame", "datagram"].map(|kind| (kind, &step[kind])));
        let messages: Vec<_> = (messages.filter(|(_, hex)| !hex.is_null()))
            .map(|(kind, hex)| (kind, bytes(hex)))
            .collect();
        for damaged in (0..messages.len()).flat_map(|index| [index; 12]) {
            let mut viewer = Viewer::default();
            viewer.report_motion(true);
            let fed = (messages.iter().enumerate()).try_for_each(|(index, (kind, message))| {
                let mut message = message.to_vec();
                if index == damaged {
                    damage(&mut message, &mut random);
                }
                match *kind {
                    "frame" => viewer.handle_frame(message.into()),
                    _ => viewer.handle_datagram(message.into()),
                }
            });
            viewer.acknowledge();
            while viewer.poll_transmit().is_some() || viewer.poll_event().is_some() {}
            for entity in viewer.view().into_iter().flat_map(View::entities) {
                std::hint::black_box(entity.pose());
            }
            verdicts[usize::from(fed.is_ok())] += 1;
        }
    }
    assert!(verdicts.iter().all(|&count| count > 100), "{verdicts:?}");
}

fn damage(message: &mut Vec<u8>, random: &mut fastrand::Rng) {
    let at = random.usize(..=message.len());
    let byte = at..message.len().min(at + 1);
    let replacement = match random.u8(..5) {
        0 => return message.truncate(at),
        // The largest varints of 32 and of 64 bits.
        1 => vec![0xFF, 0xFF, 0xFF, 0xFF, 0x0F],
        2 => [[0xFF; 9].as_slice(), &[1]].concat(),
        _ => vec![random.u8(..)],
    };
    message.splice(byte, replacement);
}

#[derive(Default)]
struct Client {
    viewer: Viewer,
    calls: Vec<CallId>,
}

impl Client {
    fn take(&mut self, step: &Value) -> anyhow::Result<()> {
        match (self.act(step), step["malformed"] == true) {
            (Ok(()), false) => {}
            (Err(_), true) => return Ok(()),
            (Ok(()), true) => bail!("it was not rejected"),
            (Err(error), false) => bail!("{error}, at {step}"),
        }
        let sent = list(&step["sent"]).map(|sent| transmit(&sent["lane"], &bytes(&sent["bytes"])));
        expect(step, &self.take_sent(), &sent.collect())?;
        let events = list(&step["events"]).cloned();
        expect(step, &self.take_events(), &events.collect())?;
        for (key, expected) in step.as_object().unwrap() {
            if let Some(actual) = self.observe(key, expected) {
                expect(step, &actual, expected)?;
            }
        }
        Ok(())
    }

    fn act(&mut self, step: &Value) -> Result<(), WireError> {
        if let Some(frame) = step.get("frame") {
            return self.viewer.handle_frame(bytes(frame));
        }
        if let Some(packet) = step.get("datagram") {
            return self.viewer.handle_datagram(bytes(packet));
        }
        match step["do"].as_str() {
            Some("acknowledge") => self.viewer.acknowledge(),
            Some("log_out") => self.viewer.log_out(),
            Some("disconnect") => self.viewer.handle_disconnect(),
            Some("close") => self.viewer.handle_close(),
            _ => self.call(&step["call"]),
        }
        Ok(())
    }

    fn call(&mut self, call: &Value) {
        let name = call["name"].as_str().unwrap();
        let payload = self.view().schema().rpc_from_json(name, &call["value"]);
        let seen_tick = call["seen_tick"].as_u64().unwrap();
        let id = self.viewer.call(name, payload.unwrap().into(), seen_tick);
        self.calls.push(id.unwrap());
    }

    fn take_sent(&mut self) -> Value {
        iter::from_fn(|| self.viewer.poll_transmit())
            .map(|sent| match sent {
                Transmit::Frame(lane, bytes) => transmit(&lane.into(), &bytes),
                Transmit::Datagram(bytes) => transmit(&Value::Null, &bytes),
            })
            .collect()
    }

    fn take_events(&mut self) -> Value {
        let events: Vec<Event> = iter::from_fn(|| self.viewer.poll_event()).collect();
        events.into_iter().map(|event| self.event(event)).collect()
    }

    fn event(&self, event: Event) -> Value {
        let about = |event: &str, entity: NetId, tick: u64| json!({ "event": event, "entity": entity, "tick": tick });
        let named = |mut event: Value, name: &str| {
            event["name"] = short_name(name).into();
            event
        };
        match event {
            Event::Entered { world, map } => {
                json!({ "event": "entered", "world": world, "map": map })
            }
            Event::Left => json!({ "event": "left" }),
            Event::TerrainChanged => json!({ "event": "terrain" }),
            Event::SchemaChanged => json!({ "event": "schema" }),
            Event::Spawned { entity, tick } => about("spawned", entity, tick),
            Event::Despawned { entity, tick } => about("despawned", entity, tick),
            Event::Moved { entity, tick } => about("moved", entity, tick),
            Event::Changed {
                entity,
                component,
                tick,
            } => named(about("changed", entity, tick), &component),
            Event::Removed {
                entity,
                component,
                tick,
            } => named(about("removed", entity, tick), &component),
            Event::Rpc {
                name,
                payload,
                entity,
                tick,
            } => {
                let value = self.decode(&name, &payload);
                let rpc = json!({ "event": "rpc", "value": value, "entity": entity, "tick": tick });
                named(rpc, &name)
            }
            Event::Outcome {
                call,
                name,
                outcome,
            } => {
                let mut event = self.outcome(&name, outcome);
                event["event"] = "outcome".into();
                event["call"] = self.number_of(call).into();
                event
            }
            Event::Problem(problem) => {
                let kind = format!("{:?}", problem.kind()).to_lowercase();
                json!({ "event": "problem", "kind": kind, "message": problem.message })
            }
            other => panic!("the vectors have no form for {other:?}"),
        }
    }

    fn outcome(&self, rpc: &str, outcome: CallOutcome) -> Value {
        match outcome {
            CallOutcome::Applied => json!({ "status": "applied" }),
            CallOutcome::Unknown => json!({ "status": "unknown" }),
            CallOutcome::Refused(message) => json!({ "status": "refused", "message": message }),
            CallOutcome::Replied(reply) => {
                let name = self.view().schema().reply_name(rpc).unwrap();
                json!({ "status": "replied", "reply": self.decode(name, &reply) })
            }
        }
    }

    /// What the client has for a step's `key`, if that is an optional expectation.
    fn observe(&self, key: &str, expected: &Value) -> Option<Value> {
        Some(match key {
            "view" => self.view().to_json().unwrap(),
            "components" => (expected.as_object().unwrap().keys())
                .map(|id| (id.clone(), self.components(id.parse().unwrap())))
                .collect(),
            "poses" => list(expected).map(|asked| self.pose(asked)).collect(),
            "obstructed" => self.obstructed(),
            "ahead" => (self.calls.iter())
                .filter(|&&call| self.viewer.is_ahead_of_view(call))
                .map(|&call| self.number_of(call))
                .collect(),
            "losing" => self.viewer.is_losing_packets().into(),
            "says" | "frame" | "datagram" | "call" | "do" | "sent" | "events" => return None,
            other => panic!("a step has no {other}"),
        })
    }

    fn components(&self, id: NetId) -> Value {
        let of =
            |(name, bytes): (&str, &Bytes)| (short_name(name).into(), self.decode(name, bytes));
        let components: Option<Map<String, Value>> =
            (self.view().entity(id)).map(|entity| entity.components().map(of).collect());
        components.into()
    }

    fn obstructed(&self) -> Value {
        let (walls, terrain) = (self.view().grid(), self.view().terrain().grid().unwrap());
        let (width, height) = walls.size().unwrap();
        let tiles = (0..height as i32).flat_map(|j| (0..width as i32).map(move |i| (i, j)));
        let covered = tiles.filter(|&(i, j)| terrain.is_blocked(i, j) && !walls.is_blocked(i, j));
        covered.map(|(i, j)| json!([i, j])).collect()
    }

    fn pose(&self, asked: &Value) -> Value {
        let id = asked["entity"].as_str().unwrap().parse().unwrap();
        let tick = asked["tick"].as_f64().unwrap();
        let pose = self.view().entity(id).unwrap().pose_at(tick);
        let pose = pose.map(
            |Pose {
                 x,
                 y,
                 z,
                 yaw,
                 orientation,
                 flying,
             }| {
                let mut pose = json!({ "x": x, "y": y, "z": z, "yaw": yaw });
                if let Some([x, y, z, w]) = orientation.map(|it| it.to_array()) {
                    pose["orientation"] = json!({ "x": x, "y": y, "z": z, "w": w });
                }
                if flying {
                    pose["flying"] = true.into();
                }
                pose
            },
        );
        json!({ "entity": id, "tick": tick, "pose": pose })
    }

    fn decode(&self, name: &str, bytes: &[u8]) -> Value {
        self.view().schema().to_json(name, bytes).unwrap()
    }

    fn number_of(&self, call: CallId) -> usize {
        self.calls.iter().position(|&made| made == call).unwrap() + 1
    }

    fn view(&self) -> &View {
        self.viewer.view().unwrap()
    }
}

fn expect(step: &Value, actual: &Value, expected: &Value) -> anyhow::Result<()> {
    ensure!(
        agrees(actual, expected),
        "at {step}\n  expected {expected}\n   but got {actual}"
    );
    Ok(())
}

fn agrees(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Number(actual), Value::String(digits)) => actual.to_string() == *digits,
        (Value::Number(actual), Value::Number(expected)) => {
            let (actual, expected) = (actual.as_f64().unwrap(), expected.as_f64().unwrap());
            actual == expected
                || (expected.fract() != 0.0
                    && (actual - expected).abs() <= TOLERANCE * expected.abs())
        }
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len() && iter::zip(actual, expected).all(|(a, b)| agrees(a, b))
        }
        (Value::Object(actual), Value::Object(expected)) => {
            let has = |(key, wanted)| actual.get(key).is_some_and(|got| agrees(got, wanted));
            actual.len() == expected.len() && expected.iter().all(has)
        }
        _ => actual == expected,
    }
}

/// The opening steps, and the cases of every file.
fn vectors() -> (Vec<Value>, Vec<Value>) {
    let read =
        |path: PathBuf| -> Vec<Value> { serde_json::from_slice(&fs::read(path).unwrap()).unwrap() };
    let folder = PathBuf::from(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/vectors"));
    let files = fs::read_dir(folder.join("cases")).unwrap();
    let files = BTreeSet::from_iter(files.map(|file| file.unwrap().path()));
    (
        read(folder.join("opening.json")),
        files.into_iter().flat_map(read).collect(),
    )
}

/// Empty if it is absent.
fn list(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn bytes(hex: &Value) -> Bytes {
    let digits = hex.as_str().unwrap().replace(' ', "");
    hex::decode(digits).unwrap().into()
}

fn transmit(lane: &Value, bytes: &[u8]) -> Value {
    json!({ "lane": lane, "bytes": hex::encode(bytes) })
}
