//! A world's questions to actors.

use std::any::type_name;

use bevy_ecs::system::SystemParam;
use evershard_kernel::prelude::*;
use evershard_protocol::{
    actors::{Actor, AddressError},
    proto::{
        actors::{Question, answer},
        node::Role,
    },
    services::MAX_LETTER_BYTES,
};

use super::addressing::{RecentActors, TOO_MANY_ACTORS};
use crate::base::{CALL_TIMEOUT, JobId};

const MAX_OPEN_QUESTIONS: usize = 1024;

/// A question has ended. Questions are not saved: after a reload, those that were open never end.
#[derive(Message, Clone, Debug)]
pub struct Answered<A: Send + Sync + 'static> {
    /// What [`Questions::ask`] returned.
    pub id: JobId,
    /// Who asked. If that entity has gone, no answer comes.
    pub asker: Entity,
    /// Whom it asked.
    pub actor: Actor,
    /// The error says why there was no answer within 10 seconds.
    pub result: Result<A, String>,
}

/// Why a question was not sent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AskError {
    /// There can be no such actor.
    #[error(transparent)]
    Address(#[from] AddressError),
    /// The question is over 16 KiB.
    #[error("a question has at most {MAX_LETTER_BYTES} bytes")]
    TooLarge,
    /// The asker is a character that has reached too many different actors lately.
    #[error("{TOO_MANY_ACTORS}")]
    TooManyActors,
    /// This world has 1,024 questions open.
    #[error("too many are asking just now; try again")]
    Busy,
}

/// Asks actors. A question changes nothing and does not wait for a commit, so it carries no value.
#[derive(SystemParam)]
pub struct Questions<'w, 's> {
    info: Res<'w, WorldInfo>,
    requests: Res<'w, Requests>,
    declarations: Res<'w, Declarations>,
    characters: Query<'w, 's, &'static RecentActors>,
}

struct QuestionType(fn(&mut World, Answered<bytes::Bytes>));

fn key<Q>() -> String {
    format!("the question {}", type_name::<Q>())
}

impl Questions<'_, '_> {
    /// Asks an actor for an entity of this world, and has the actor loaded if need be.
    ///
    /// # Panics
    ///
    /// If no running plugin has called [`ask`](super::ActorAppExt::ask) for `Q`.
    pub fn ask<Q: Described>(
        &mut self,
        asker: Entity,
        actor: Actor,
        question: Q,
    ) -> Result<JobId, AskError> {
        let Some(&QuestionType(deliver)) = self.declarations.get(&key::<Q>()) else {
            panic!("no plugin has called `ask` for {}", type_name::<Q>());
        };
        let question = Question {
            actor: actor.to_string(),
            kind: Q::full_name(),
            payload: question.encode_to_vec().into(),
        };
        check_question(
            &self.info,
            self.characters.get(asker).ok(),
            &actor,
            &question,
        )?;
        send_question(&self.requests, &question, move |world, id, reply| {
            if world.get_entity(asker).is_ok() {
                let result = reply.map_err(String::from);
                deliver(
                    world,
                    Answered {
                        id,
                        asker,
                        actor,
                        result,
                    },
                );
            }
        })
    }
}

/// `recent` is the asker's, if that is a character.
pub(crate) fn check_question(
    info: &WorldInfo,
    recent: Option<&RecentActors>,
    actor: &Actor,
    question: &Question,
) -> Result<(), AskError> {
    info.check_address(actor)?;
    if question.payload.len() > MAX_LETTER_BYTES {
        return Err(AskError::TooLarge);
    }
    let is_admitted = recent.is_none_or(|it| it.admit(actor, info));
    is_admitted.then_some(()).ok_or(AskError::TooManyActors)
}

pub(crate) fn send_question(
    requests: &Requests,
    question: &Question,
    on_reply: impl FnOnce(&mut World, JobId, Reply) + Send + Sync + 'static,
) -> Result<JobId, AskError> {
    if requests.pending(Role::Space) >= MAX_OPEN_QUESTIONS {
        return Err(AskError::Busy);
    }
    let actor = question.actor.clone();
    let id = requests.call(question, CALL_TIMEOUT, move |world, id, reply| {
        let reply = reply.and_then(|answer| match answer.result {
            Some(answer::Result::Payload(payload)) => Ok(payload),
            Some(answer::Result::Refusal(why)) => Err(why.into()),
            None => Err("it did not answer".into()),
        });
        let reply = reply.map_err(|why| format!("the actor {actor}: {why}").into());
        on_reply(world, JobId(id), reply);
    });
    Ok(JobId(id))
}

pub(super) fn add<Q: Described, A: Described>(app: &mut App) {
    let question_type = QuestionType(
        |world,
         Answered {
             id,
             asker,
             actor,
             result,
         }| {
            let result = result.and_then(|bytes| A::decode(bytes).map_err(|it| it.to_string()));
            world.write_message(Answered {
                id,
                asker,
                actor,
                result,
            });
        },
    );
    declare(app, key::<Q>(), type_name::<A>(), question_type);
    app.add_message::<Answered<A>>();
}
