//! A stand-in for Agones's controller: a fleet of real spaces, sized by appmgr's webhook.

use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{sidecar::Sidecar, specification::MANIFESTS};
use crate::{
    harness::Backing,
    support::{Server, TIMEOUT},
};

pub const FLEET: &str = "evershard-space";

pub struct Controller<'a> {
    backing: &'a Backing,
    /// Asked in turn, as through a Service.
    appmgrs: Vec<&'a Server>,
    replicas: usize,
    pub spaces: Vec<(Server, Sidecar)>,
}

impl<'a> Controller<'a> {
    pub fn new(backing: &'a Backing, appmgrs: Vec<&'a Server>) -> Self {
        Self {
            backing,
            appmgrs,
            replicas: 1,
            spaces: Vec::new(),
        }
    }

    pub fn count(&self, state: &str) -> usize {
        let states = self.spaces.iter().map(|it| it.1.server().state);
        states.filter(|it| *it == state).count()
    }

    pub fn total(&self, counter: &str) -> u64 {
        (self.spaces.iter().map(|it| it.1.server().counters[counter])).sum()
    }

    pub async fn run_until(&mut self, what: &str, is_reached: impl Fn(&Self) -> bool) {
        let began = Instant::now();
        while !is_reached(self) {
            assert!(began.elapsed() < TIMEOUT, "gave up waiting for {what}");
            self.sync().await;
        }
    }

    pub async fn sync(&mut self) {
        tokio::time::sleep(Duration::from_millis(250)).await;
        let has_shut_down = |it: &mut (_, Sidecar)| it.1.server().state == "Shutdown";
        let ended = self.spaces.extract_if(.., has_shut_down);
        ended.for_each(|it| await_exit(it.0));
        self.appmgrs.rotate_left(1);
        self.replicas = self.ask_webhook().await.unwrap_or(self.replicas);
        if self.spaces.len() < self.replicas {
            let (sidecar, mut command) = (Sidecar::start(), self.backing.command("space"));
            let space = Server::start(sidecar.beside(&mut command).args(["--tick-threads", "1"]));
            self.spaces.push((space, sidecar));
        } else if self.spaces.len() > self.replicas
            && let Some(spare) = (self.spaces.iter()).position(|it| it.1.server().state == "Ready")
        {
            let (space, _sidecar) = self.spaces.remove(spare);
            space.process.signal(Signal::TERM);
            await_exit(space);
        }
    }

    async fn ask_webhook(&self) -> Option<usize> {
        let (uid, replicas) = (fastrand::u64(..).to_string(), self.spaces.len());
        let status = json!({
            "replicas": replicas,
            "readyReplicas": self.count("Ready"),
            "reservedReplicas": 0,
            "allocatedReplicas": self.count("Allocated"),
        });
        let request =
            json!({ "uid": uid, "name": FLEET, "namespace": "default", "status": status });
        let path = MANIFESTS.split_once("path: ").unwrap().1;
        let url = format!("{}/{}", self.appmgrs[0].url, path.split(',').next()?);
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let review = json!({ "request": request, "response": null });
        let answer = client.post(url).json(&review).send().await.unwrap();
        if answer.status() == 503 {
            return None;
        }
        let response = answer.json::<Value>().await.unwrap()["response"].take();
        assert_eq!(response["uid"], uid);
        Some(match response["scale"].as_bool().unwrap() {
            true => response["replicas"].as_u64().unwrap() as usize,
            false => replicas,
        })
    }
}

/// It must end by itself, and without an error.
fn await_exit(space: Server) {
    space.process.finish().json_lines();
}
