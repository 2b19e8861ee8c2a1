//! Faults at chosen moments. Triggers in the store hold a teleport at each of its steps, while a
//! process is killed or frozen; the step then takes effect, and its answer is lost.

use evershard_client::{CallOutcome, Event, WorldEvent};
use rustix::process::Signal;
use serde_json::json;

use crate::{
    harness::{Cluster, await_ready, keep_joining, metric, soon},
    support::{Server, wait_until},
    trading::Pair,
};

/// The writes of a teleport into a new dungeon, in order.
const STEPS: [&str; 4] = ["open", "load", "release", "claim"];
const GATES: &str = "
    CREATE TABLE shut_gates (step TEXT);
    CREATE FUNCTION wait_at_gate() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        WHILE EXISTS (SELECT FROM shut_gates WHERE step = TG_NAME) LOOP
            PERFORM pg_sleep(0.02);
        END LOOP;
        RETURN NULL;
    END $$;
    CREATE TRIGGER open AFTER INSERT ON worlds FOR EACH ROW
        WHEN (NEW.dungeon) EXECUTE FUNCTION wait_at_gate();
    CREATE TRIGGER load AFTER UPDATE ON worlds FOR EACH ROW
        WHEN (NEW.dungeon AND OLD.epoch = 0 AND NEW.epoch = 1) EXECUTE FUNCTION wait_at_gate();
    CREATE TRIGGER release AFTER UPDATE ON characters FOR EACH ROW
        WHEN (NEW.holder IS NULL AND NEW.destination IS NOT NULL) EXECUTE FUNCTION wait_at_gate();
    CREATE TRIGGER claim AFTER UPDATE ON characters FOR EACH ROW
        WHEN (OLD.holder IS NULL AND NEW.holder IS NOT NULL) EXECUTE FUNCTION wait_at_gate();";

/// A pair in the harbor, on `cluster.space`. The first of them travels.
struct Teleport {
    pair: Pair,
    cluster: Cluster,
}

impl Teleport {
    async fn start() -> Self {
        let cluster = Cluster::with_gateways();
        cluster.backing.sql(GATES);
        Self {
            pair: Pair::join(&cluster.appmgr.url, "pilot").await,
            cluster,
        }
    }

    fn sql(&self, query: &str) -> String {
        self.cluster.backing.sql(query)
    }

    /// An idle space, which the next world goes to.
    fn add_target(&self) -> Server {
        let target = self.cluster.add("space", &[]);
        wait_until("the target to be the only idle space", || {
            let nodes = self.cluster.appmgr.ctl("nodes").json();
            let nodes = nodes.as_array().unwrap().iter();
            let idle = nodes.filter(|node| node["role"] == "space" && node["load"] == 0);
            idle.map(|node| &node["id"]).eq([&target.node])
        });
        target
    }

    /// Pays, sets out for the dungeon of `party`, and returns once that is held at `step`.
    fn travel_until(&mut self, step: &str, party: &str) {
        self.sql(&format!("INSERT INTO shut_gates VALUES ('{step}')"));
        self.pair.start_paying();
        self.pair.start_paying();
        let enter = json!({ "map": "wreck", "party": party });
        self.pair.clients[0].call_json("Enter", &enter).unwrap();
        let held = "SELECT count(*) FROM pg_stat_activity
                    WHERE datname = current_database() AND wait_event = 'PgSleep'";
        wait_until(step, || self.sql(held) != "0");
    }

    fn open_gate(&self) {
        self.sql("DELETE FROM shut_gates");
    }

    /// The traveller can go on to that dungeon, of which there is one, and has lost nothing.
    async fn finish(&mut self, party: &str) {
        let traveller = &self.pair.clients[0];
        soon(async {
            while traveller.view(|view| view.map() != "wreck") {
                let _ = traveller.enter("wreck", party).await;
                assert!(!traveller.is_closed(), "{:?}", traveller.closed().await);
            }
        })
        .await;
        let world = self.pair.worlds()[0].to_string();
        let dungeons = format!("SELECT id FROM worlds WHERE instance LIKE '%{party}'");
        assert_eq!(self.sql(&dungeons), world, "{party}");
        let holder = self.sql("SELECT holder FROM characters WHERE name = 'pilota'");
        assert_eq!(holder, world, "{party}");
        self.pair.bring(0, "harbor").await;
        self.pair.audit(party).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_that_dies_at_any_step_of_a_teleport_is_not_lost() {
    let mut teleport = Teleport::start().await;
    let (_target, url) = (teleport.add_target(), teleport.cluster.appmgr.url.clone());
    for step in STEPS {
        teleport.travel_until(step, step);
        teleport.pair.clients[0].cut_link();
        teleport.open_gate();
        teleport.pair.clients[0] = keep_joining(&url, "pilota").await;
        teleport.finish(step).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn killing_the_source_or_the_target_at_any_step_of_a_teleport_loses_no_one() {
    let mut teleport = Teleport::start().await;
    for step in STEPS {
        for victim in ["source", "target"] {
            let (mut target, party) = (teleport.add_target(), format!("{step}-{victim}"));
            teleport.travel_until(step, &party);
            if victim == "source" {
                std::mem::swap(&mut teleport.cluster.space, &mut target);
            }
            target.process.kill();
            teleport.open_gate();
            teleport.finish(&party).await;
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_space_frozen_while_creating_a_world_leaves_no_twin() {
    let mut teleport = Teleport::start().await;
    for step in ["open", "load"] {
        let target = teleport.add_target();
        teleport.travel_until(step, step);
        target.process.signal(Signal::STOP);
        teleport.open_gate();
        let arrival = teleport.pair.clients[0].wait_until(|view| view.map() == "wreck");
        soon(arrival).await.unwrap();

        target.process.signal(Signal::CONT);

        await_ready(&target);
        teleport.finish(step).await;
        expect_no_worlds(&target);
    }
    let takeovers = r#"appmgr_takeovers_total{cause="dead"}"#;
    assert!(metric(&teleport.cluster.appmgr, takeovers) >= Some(2.0));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_woken_space_saves_nothing_and_sends_nothing_that_a_client_accepts() {
    let mut teleport = Teleport::start().await;
    teleport.pair.audit("arriving").await;
    let _successor = teleport.add_target();
    teleport.cluster.space.process.signal(Signal::STOP);
    // It waits in the frozen space's socket, and is not in the ledger.
    let give = json!({ "to": "pilotb", "credits": 50 });
    let payer = &teleport.pair.clients[0];
    let stale = payer.call_json("Give", &give).unwrap();
    assert_eq!(soon(payer.outcome(stale)).await, Ok(CallOutcome::Unknown));
    teleport.pair.audit("the takeover").await;

    teleport.cluster.space.process.signal(Signal::CONT);

    expect_no_worlds(&teleport.cluster.space);
    for (client, name) in teleport.pair.clients.iter_mut().zip(&teleport.pair.names) {
        soon(client.log_out()).await.unwrap();
        while let Some(event) = client.try_event() {
            assert!(
                !matches!(event, Event::World(WorldEvent::Rpc { .. })),
                "{event:?}"
            );
        }
        *client = teleport.cluster.join(name).await;
    }
    teleport.pair.audit("the waking").await;
}

fn expect_no_worlds(space: &Server) {
    let is_empty = || metric(space, "space_worlds") == Some(0.0);
    wait_until("the woken space to run no world", is_empty);
}
