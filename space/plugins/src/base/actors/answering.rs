//! An actor's answers to questions.

use std::{any::type_name, sync::Arc};

use bevy_ecs::system::ReadOnlySystem;
use evershard_kernel::{actor::ActorState, prelude::*};
use parking_lot::Mutex;

const MAX_ANSWER_BYTES: usize = 256 << 10;

#[derive(Clone)]
pub(crate) struct Answerer(Arc<Mutex<dyn FnMut(&mut World, &[u8]) -> Reply + Send>>);

fn key(kind: &str) -> String {
    format!("the answer to `{kind}`")
}

impl Answerer {
    pub fn declare<Q: Described, A: Described>(
        app: &mut App,
        mut system: impl ReadOnlySystem<In = In<Q>, Out = A>,
    ) {
        system.initialize(app.world_mut());
        let identity = format!("{} by {}", type_name::<A>(), system.name());
        let answer = move |world: &mut World, question: &[u8]| {
            let question = Q::decode(question).map_err(Rejection::new)?;
            // It changes nothing, so its panic need not cost the actor a tick.
            let answer = guarded(|| system.run_readonly(question, world));
            let answer = answer.map_err(|_| "it panicked on the question")?;
            Ok(answer.map_err(Rejection::new)?.encode_to_vec().into())
        };
        Self::declare_with(app, &Q::full_name(), &identity, answer);
    }

    /// `kind` is the question's full protobuf name.
    pub fn declare_with(
        app: &mut App,
        kind: &str,
        identity: &str,
        answer: impl FnMut(&mut World, &[u8]) -> Reply + Send + 'static,
    ) {
        declare(app, key(kind), identity, Self(Arc::new(Mutex::new(answer))));
    }
}

pub(super) fn answer_all(world: &mut World) {
    for (id, question) in std::mem::take(&mut world.resource_mut::<ActorState>().questions) {
        let answerer = world.resource::<Declarations>().get(&key(&question.kind));
        let reply = match answerer.cloned() {
            Some(Answerer(answer)) => answer.lock()(world, &question.payload),
            None => Err(format!("it does not answer {}", question.kind).into()),
        };
        let reply = reply.and_then(|answer| match answer.len() {
            ..=MAX_ANSWER_BYTES => Ok(answer),
            bytes => {
                Err(format!("its answer has {bytes} bytes; the limit is {MAX_ANSWER_BYTES}").into())
            }
        });
        world.resource_mut::<ActorState>().answers.push((id, reply));
    }
}
