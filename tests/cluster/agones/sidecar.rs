//! A stand-in for Agones's SDK server. Every request and answer is held to its specification.

use std::{collections::BTreeMap, process::Command, sync::Arc};

use axum::{
    Json, Router,
    http::{Method, StatusCode, Uri},
};
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use tokio::net::TcpSocket;
use tokio_util::task::AbortOnDropHandle;

use super::specification::{self, MANIFESTS};

pub struct Sidecar {
    port: u16,
    /// Until it listens, connections to the port are refused.
    socket: Option<TcpSocket>,
    serving: Option<AbortOnDropHandle<()>>,
    server: Arc<Mutex<GameServer>>,
}

#[derive(Default)]
pub struct GameServer {
    pub state: &'static str,
    /// The state that was asked for. As in Agones, it is not there at the next look yet.
    pending: Vec<&'static str>,
    pub counters: BTreeMap<String, u64>,
    pub pings: usize,
    pub public_port: u16,
    pub trouble: Option<Trouble>,
    violations: Vec<String>,
}

#[derive(Clone, Copy)]
pub enum Trouble {
    Slow,
    Failing,
}

impl Sidecar {
    pub fn absent() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let declared = MANIFESTS.lines().filter(|it| it.contains("{ capacity: "));
        let names = declared.map(|line| line.trim().split(':').next().unwrap());
        let server = GameServer {
            state: "Scheduled",
            counters: names.map(|name| (name.to_owned(), 0)).collect(),
            ..GameServer::default()
        };
        Self {
            port: socket.local_addr().unwrap().port(),
            socket: Some(socket),
            serving: None,
            server: Arc::new(Mutex::new(server)),
        }
    }

    pub fn start() -> Self {
        let mut sidecar = Self::absent();
        sidecar.listen();
        sidecar
    }

    pub fn listen(&mut self) {
        let listener = self.socket.take().unwrap().listen(64).unwrap();
        let server = self.server.clone();
        let answer = async move |verb: Method, uri: Uri, body: String| {
            let trouble = server.lock().trouble;
            match trouble {
                Some(Trouble::Slow) => std::future::pending().await,
                Some(Trouble::Failing) => return Err((StatusCode::BAD_GATEWAY, "no API server")),
                None => {}
            }
            let mut server = server.lock();
            let answer = server.answer(verb.as_str(), uri.path(), &body).map(Json);
            let answer = answer.map_err(|why| server.violations.push(why));
            answer.map_err(|()| (StatusCode::BAD_REQUEST, "it breaks the specification"))
        };
        let serve = axum::serve(listener, Router::new().fallback(answer));
        let serve = tokio::spawn(async { serve.await.unwrap() });
        self.serving = Some(AbortOnDropHandle::new(serve));
    }

    /// Makes it the sidecar of a process.
    pub fn beside<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("AGONES_SDK_HTTP_PORT", self.port.to_string())
    }

    #[track_caller]
    pub fn server(&self) -> MutexGuard<'_, GameServer> {
        let server = self.server.lock();
        assert_eq!(server.violations, [""; 0]);
        server
    }
}

impl GameServer {
    fn answer(&mut self, verb: &str, path: &str, body: &str) -> Result<Value, String> {
        let (method, request) = specification::decode(verb, path, body)?;
        let mut answer = json!({});
        match method.name() {
            "Allocate" if self.state == "Scheduled" => return Err("it was never ready".into()),
            "Ready" => self.pending = vec!["Ready", "RequestReady"],
            "Allocate" => self.pending = vec!["Allocated"],
            "Shutdown" => (self.state, self.pending) = ("Shutdown", Vec::new()),
            "Health" => self.pings += 1,
            "GetGameServer" => {
                self.state = self.pending.pop().unwrap_or(self.state);
                let ports = [json!({ "name": "game-udp", "port": self.public_port })];
                let status = json!({ "state": self.state, "address": "localhost", "ports": ports });
                answer = json!({ "object_meta": { "name": "stand-in" }, "status": status });
            }
            "UpdateCounter" => {
                let [name, count] =
                    ["name", "count"].map(|it| &request["counterUpdateRequest"][it]);
                let counter = self.counters.get_mut(name.as_str().unwrap());
                let counter = counter.ok_or(format!("the manifests have no counter {name}"))?;
                *counter = count.as_str().unwrap().parse().unwrap();
                answer = json!({ "name": name, "count": count });
            }
            other => return Err(format!("the stand-in does not do {other}")),
        }
        specification::canonical(method.output(), answer)
    }
}
