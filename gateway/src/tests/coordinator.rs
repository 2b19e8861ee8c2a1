//! A dbmgr on the real rules and a store in memory, and an appmgr that answers as a test says.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use bytes::Bytes;
use evershard_cluster::{
    calls::{Failure, Router},
    node::{Environment, Node},
};
use evershard_protocol::{
    calls::{Call, Method},
    proto::{
        node::{Lease, Role, Route},
        placement::{FindWorld, LocateWorld, Placed, placed},
        store::{FindCharacter, Whereabouts},
    },
};
use evershard_store::{CallContext, MemoryStore, answer_encoded};
use futures_util::FutureExt;
use parking_lot::Mutex;
use prost::Message;

#[derive(Default)]
pub struct Coordinator {
    /// Every character's.
    pub whereabouts: Whereabouts,
    pub store_down: bool,
    /// Running worlds, with their maps. That of the start map is empty.
    pub worlds: BTreeMap<u64, (String, Route)>,
    pub unavailable: Option<String>,
    /// How long every answer takes.
    pub delay: Duration,
    pub map_lookups: Vec<FindWorld>,
    pub world_lookups: Vec<u64>,
    store: MemoryStore,
    canned: BTreeMap<&'static str, Bytes>,
}

impl Coordinator {
    pub async fn start(environment: &Environment) -> Arc<Mutex<Self>> {
        let shared = Arc::<Mutex<Self>>::default();
        shared.lock().whereabouts.exists = true;
        let mut router = Router::default();
        let methods = evershard_store::methods().map(|(method, _)| method);
        for method in methods.chain([FindWorld::METHOD, LocateWorld::METHOD]) {
            let (shared, random) = (shared.clone(), environment.random.clone());
            router = router.on_encoded(method, move |request| {
                let (now, random) = (Duration::ZERO, random.clone());
                let mut coordinator = shared.lock();
                let reply = coordinator.answer(method, request, &CallContext { now, random });
                let delay = tokio::time::sleep(coordinator.delay);
                delay.map(|()| reply).boxed()
            });
        }
        for role in [Role::Dbmgr, Role::Appmgr] {
            let (node, mut lease) = (Node::new(role, environment), Lease::default());
            lease.address = router.clone().listen(&node).await.unwrap();
            node.keep_lease(move || lease.clone()).await;
        }
        shared
    }

    /// Answers the next `C` with `reply`, for a state that only a space could bring about.
    pub fn answer_next<C: Call>(&mut self, reply: C::Reply) {
        (self.canned).insert(C::METHOD.name, reply.encode_to_vec().into());
    }

    fn answer(
        &mut self,
        method: Method,
        request: Bytes,
        cx: &CallContext,
    ) -> Result<Bytes, Failure> {
        let reply = match method {
            _ if self.store_down && method.role == Role::Dbmgr => {
                return Err(Failure("the disk at /secret is on fire".into()));
            }
            _ if let Some(reply) = self.canned.remove(method.name) => reply.into(),
            FindCharacter::METHOD => self.whereabouts.encode_to_vec(),
            FindWorld::METHOD => {
                let wanted = FindWorld::decode(request).unwrap();
                self.map_lookups.push(wanted.clone());
                let fits = |id, map: &str| map == wanted.map && !wanted.full.contains(&id);
                self.place(fits, placed::Result::NoSuchMap)
            }
            LocateWorld::METHOD => {
                let LocateWorld { world } = Message::decode(request).unwrap();
                self.world_lookups.push(world);
                self.place(|id, _| id == world, placed::Result::Closed)
            }
            _ => {
                let answer = answer_encoded(&self.store, method, request, cx);
                answer.now_or_never().unwrap().unwrap().into()
            }
        };
        Ok(reply.into())
    }

    fn place(&self, fits: impl Fn(u64, &str) -> bool, otherwise: placed::Result) -> Vec<u8> {
        let mut worlds = self.worlds.values();
        let (result, route) = match worlds.find(|(map, route)| fits(route.world, map)) {
            _ if self.unavailable.is_some() => (placed::Result::Unavailable, None),
            Some((_, route)) => (placed::Result::Running, Some(route.clone())),
            None => (otherwise, None),
        };
        let placed = Placed {
            result: result.into(),
            route,
            message: self.unavailable.clone().unwrap_or_default(),
        };
        placed.encode_to_vec()
    }
}
