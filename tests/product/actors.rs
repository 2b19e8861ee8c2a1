//! Actors on a cluster: sleeping and closing, a dead space, migration, recording, and the admin API.

use evershard::{
    actors::*,
    client::Client,
    mail::*,
    prelude::*,
    sim::{__internal::admin_request, Fault},
};
use evershard_plugins::recording::{Replay, Step};
use serde_json::{Value, json};

use crate::scenario::{protos::*, *};

/// An entry that makes a diary panic.
pub const FATAL: u32 = 13;
/// An entry that a diary writes again, as 1,001, after a minute.
const REMINDER: u32 = 1000;
/// Each entry from this one on goes to a diary of its own.
const APART: u32 = 2000;

/// Keeps each `Note`, and replies with all of them.
fn diary(app: &mut App) {
    fn write(
        mut letters: MessageReader<Letter<Note>>,
        (mut diary, mut alarms): (ResMut<Diary>, ResMut<WorldAlarms>),
        (clock, mut mail): (WallClock, Mail),
    ) -> Result {
        for letter in letters.read() {
            assert_ne!(letter.entry, FATAL, "unlucky");
            let entries = [&diary.entries[..], &[letter.entry]].concat();
            mail.reply(letter, Journal { entries })?;
            diary.entries.push(letter.entry);
            if letter.entry == REMINDER {
                alarms.set("remind", clock.now() + 60 * SECOND);
            }
        }
        Ok(())
    }
    fn remind(mut fired: MessageReader<AlarmFired>, mut diary: ResMut<Diary>) {
        fired.read().for_each(|_| diary.entries.push(REMINDER + 1));
    }
    app.init_resource::<Diary>()
        .persist_resource::<Diary>("diary")
        .accept_letters::<Note>()
        .accept_alarms("remind")
        .add_systems(Update, (write, remind).chain());
}

fn writers(app: &mut App) {
    fn send(mut calls: MessageReader<Call<Confide>>, mut mail: Mail) -> Result {
        for call in calls.read() {
            let note = Note { entry: call.entry };
            let diary = match call.entry {
                APART.. => Actor::at("diary", call.entry),
                _ => Actor::at("diary", "secrets"),
            };
            mail.send(call.caller, diary, note)?;
        }
        Ok(())
    }
    fn show(mut letters: MessageReader<Letter<Journal>>, mut rpcs: Rpcs) {
        (letters.read()).for_each(|it| rpcs.send_durable(it.reader, Journal::clone(it)));
    }
    app.accept::<Confide>()
        .accept_letters::<Journal>()
        .add_systems(Update, (send, show));
}

pub fn config() -> Config {
    let game = plugins::game().plugin("writers", writers);
    Config {
        game_spec: plugins::spec_of(game.actor("diary", diary)),
        ..two_spaces()
    }
}

pub fn with_diaries(test: impl AsyncFnOnce(&mut Cluster)) {
    let _ = run(default_run(), config(), test);
}

/// Returns the diary's entries, once this one is saved.
pub async fn confide(client: &Client, entry: u32) -> Vec<u32> {
    client.call(&Confide { entry }).unwrap();
    client.next_rpc::<Journal>().await.unwrap().entries
}

async fn listed(cluster: &Cluster) -> Value {
    cluster.admin("GET /actors").await.pop().unwrap_or_default()
}

async fn entries(cluster: &Cluster) -> Value {
    let mut rows = cluster.admin("GET /actor?kind=diary&key=secrets").await;
    rows[0]["state"]["Diary"]["entries"].take()
}

#[test]
fn an_actor_sleeps_and_closes_with_its_state_and_is_loaded_for_its_alarm() {
    with_diaries(async |cluster| {
        let ada = cluster.join("ada").await;
        assert_eq!(confide(&ada, 1).await, [1]);
        let first = listed(cluster).await;
        assert_eq!([&first["kind"], &first["key"]], ["diary", "secrets"]);
        assert_eq!(cluster.admin("GET /worlds").await.len(), 1);

        eventually(async || listed(cluster).await["asleep"].take(), true).await;
        assert_eq!(confide(&ada, REMINDER).await, [1, REMINDER]);
        assert_eq!(listed(cluster).await["world"], first["world"]);
        ada.log_out().await.unwrap();

        eventually(async || listed(cluster).await, Value::Null).await;
        eventually(async || listed(cluster).await.is_object(), true).await;
        let expected = json!([1, REMINDER, REMINDER + 1]);
        eventually(async || entries(cluster).await, expected).await;
    });
}

#[test]
fn a_slow_store_is_asked_to_load_few_actors_at_once() {
    with_diaries(async |cluster| {
        let (ada, entries) = (cluster.join("ada").await, APART..APART + 40);
        let slow = Fault::SlowStore(SECOND / 2);
        cluster.inject(slow.clone());
        for entry in entries.clone() {
            ada.call(&Confide { entry }).unwrap();
        }
        let (mut calls, mut opened) = (cluster.calls(), 0);
        loop {
            let method = calls.recv().await.unwrap().method;
            opened += usize::from(method.ends_with("OpenWorld"));
            if method.ends_with("LoadWorld") {
                break;
            }
        }
        assert_eq!(opened, 16);

        cluster.end(&slow);
        let mut written = Vec::new();
        for _ in entries.clone() {
            written.extend(ada.next_rpc::<Journal>().await.unwrap().entries);
        }
        written.sort_unstable();
        assert_eq!(written, Vec::from_iter(entries));
    });
}

#[test]
fn an_actor_is_migrated_recorded_and_taken_over() {
    with_diaries(async |cluster| {
        let ada = cluster.join("ada").await;
        let third = cluster.add_space(config().game_spec).await;
        confide(&ada, 1).await;
        let world = listed(cluster).await["world"].take();
        let (world, to) = (world.as_str().unwrap(), third.id().to_string());
        let migrate = format!("POST /worlds/{world}/migrate {}", json!({ "space": to }));
        assert_eq!(cluster.admin(&migrate).await[0]["space"], to);

        let record = format!("POST /worlds/{world}/record");
        let recording = cluster.admin(&record).await[0]["id"].take();
        assert_eq!(confide(&ada, 2).await, [1, 2]);
        let fetch = format!("GET /recordings/{}/file", recording.as_str().unwrap());
        let (_, file) = admin_request(&cluster.appmgr, &fetch, String::new()).await;
        let mut replay = Replay::open(&config().game_spec, &file[..]).unwrap();
        while let Step::Ticked { differing, .. } = replay.step().unwrap() {
            assert!(differing.is_empty(), "{differing:?}");
        }
        let state = replay.state().to_string();
        assert!(state.contains(r#""entries":[1,2]"#), "{state}");

        cluster.inject(Fault::Isolate(third.machine));
        assert_eq!(confide(&ada, 3).await, [1, 2, 3]);
        assert_ne!(listed(cluster).await["space"], to);
    });
}

#[test]
fn a_letter_that_makes_an_actor_panic_waits_for_the_operator() {
    with_diaries(async |cluster| {
        let ada = cluster.join("ada").await;
        ada.call(&Confide { entry: FATAL }).unwrap();
        assert_eq!(confide(&ada, 1).await, [1]);
        let dead = cluster.admin("GET /dead-letters").await.remove(0);
        assert_eq!(
            [&dead["letter"], &dead["to"]],
            ["product.Note", "diary/secrets"]
        );
        assert_eq!(dead["value"], json!({ "entry": FATAL }));
        let desk = cluster.admin("GET /character?name=ada").await.remove(0);
        let shown = ["id", "actor", "value", "outgoing"].map(|key| &desk["dead_letters"][0][key]);
        assert_eq!(
            shown,
            [&dead["id"], &dead["to"], &dead["value"], &json!(true)]
        );
        assert!(dead["problem"].as_str().unwrap().contains("unlucky"));

        let id = dead["id"].as_str().unwrap();
        let resolve = |action| format!("POST /dead-letters/{id} {}", json!({ "action": action }));
        cluster
            .assert_refused(&resolve("burn"), 400, "discard")
            .await;
        cluster.admin(&resolve("return")).await;
        (cluster.assert_refused(&resolve("retry"), 404, "not set aside")).await;
        (cluster.assert_refused("GET /actor?kind=dairy&key=a", 404, "diary")).await;
        (cluster.assert_refused("GET /actor?kind=diary&key=", 400, "key")).await;
    });
}

#[cfg(feature = "scripting")]
#[test]
fn a_stored_script_makes_a_kind_of_actor_and_is_changed_while_that_sleeps() {
    const WRITER: &str = "define.message('product.Note')
        on.call('Confide', function(player, call) mail.send(player, actor.at('echo', 1), 'Note', call) end)";
    let echo = |added: u32| {
        format!(
            "define.message('product.Note') define.message('product.Journal')
            on.letter('Note', function(_, note)
                saved.set('sum', (saved.get('sum') or 0) + note.entry)
                mail.reply('Journal', {{ entries = {{ saved.get('sum'), {added} }} }})
            end)"
        )
    };
    with_diaries(async |cluster| {
        let ada = cluster.join("ada").await;
        let load = async |name, source: &str| {
            let request = format!("PUT /plugins/{name} {}", json!({ "source": source }));
            cluster.admin(&request).await;
        };
        load("actor.echo", &echo(10)).await;
        load("writer", WRITER).await;
        cluster.admin("DELETE /plugins/actor.diary").await;
        assert_eq!(confide(&ada, 1).await, [1, 10]);
        let is_awake = |it: &Value| it["asleep"] == false;
        eventually(
            async || cluster.admin("GET /actors").await.iter().any(is_awake),
            false,
        )
        .await;
        load("actor.echo", &echo(20)).await;
        assert_eq!(confide(&ada, 2).await, [3, 20]);
    });
}
