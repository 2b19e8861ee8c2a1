//! Reads the replies in a recording of format 1. It numbered jobs and reads of the store apart,
//! and named other replies by their subject. Now every request has an id from one counter.

use std::collections::BTreeMap;

use evershard_protocol::{
    calls::Call as _,
    proto::{
        node::{Role, Route},
        placement::{ChangePlugin, FindSeat, FindWorld, Placed, PluginsChanged, placed},
        recording::{self, JobDone, input::Kind},
    },
};
use prost::Message;

use crate::prelude::*;

const FIRST_READ: u64 = 1 << 62;

/// Today's id of each request that a replay has made.
#[derive(Default)]
pub(super) struct RequestIds {
    jobs: Vec<u64>,
    reads: Vec<u64>,
    /// By character.
    teleports: BTreeMap<u64, u64>,
    plugin_changes: Vec<(String, u64)>,
}

impl RequestIds {
    pub fn note(&mut self, world: &mut World, request: &Request) {
        let (id, message) = (request.id, &request.message[..]);
        match request.work {
            Work::Job(..) => self.jobs.push(id),
            Work::Call(method) if method.role == Role::Dbmgr => self.reads.push(id),
            Work::Call(ChangePlugin::METHOD) => {
                let change = ChangePlugin::decode(message).unwrap_or_default();
                self.plugin_changes.push((change.name, id));
            }
            Work::Call(method) => {
                let account = match method {
                    FindSeat::METHOD => FindSeat::decode(message).unwrap_or_default().account,
                    _ => FindWorld::decode(message).unwrap_or_default().account,
                };
                let mut characters = world.query::<&Character>();
                let own = characters.iter(world).find(|it| it.account().0 == account);
                self.teleports.extend(own.map(|it| (it.id().0, id)));
            }
        }
    }

    /// A reply to a request that this build has not made gets the id 0, and is ignored.
    pub fn upgrade(&mut self, input: &mut recording::Input) {
        let (id, answer, error) = match input.kind.clone() {
            Some(Kind::JobDone(done)) => {
                let id = match done.job.checked_sub(FIRST_READ) {
                    Some(index) => self.reads.get(index as usize),
                    None => self.jobs.get(done.job.wrapping_sub(1) as usize),
                };
                (id.copied(), done.answer, done.error)
            }
            Some(Kind::WorldFound(found)) => {
                let placed = Placed {
                    result: placed::Result::Running.into(),
                    route: Some(Route {
                        world: found.world,
                        ..Route::default()
                    }),
                    ..Placed::default()
                };
                (
                    self.teleports.remove(&found.character),
                    placed.encode_to_vec().into(),
                    found.error,
                )
            }
            Some(Kind::PluginChanged(changed)) => {
                let index = (self.plugin_changes.iter()).position(|it| it.0 == changed.name);
                let answer = PluginsChanged {
                    refusal: changed.error,
                    unused: false,
                }
                .encode_to_vec();
                (
                    index.map(|it| self.plugin_changes.remove(it).1),
                    answer.into(),
                    None,
                )
            }
            _ => return,
        };
        let job = id.unwrap_or(0);
        input.kind = Some(Kind::JobDone(JobDone { job, answer, error }));
    }
}

#[cfg(test)]
mod tests {
    use evershard_protocol::proto::store::FindCharacterNamed;

    use super::*;

    #[test]
    fn a_reply_goes_to_the_request_that_it_answered() {
        let (mut world, mut ids) = (World::new(), RequestIds::default());
        let job = || Work::Job("job", Box::new(|_| unreachable!("a replay runs no job")));
        let works = [
            job(),
            Work::Call(FindCharacterNamed::METHOD),
            job(),
            Work::Call(ChangePlugin::METHOD),
        ];
        for (id, work) in (1..).zip(works) {
            let (message, timeout) = Default::default();
            let request = Request {
                id,
                work,
                message,
                timeout,
            };
            ids.note(&mut world, &request);
        }
        let done = |job| {
            Kind::JobDone(JobDone {
                job,
                ..JobDone::default()
            })
        };
        let changed = || Kind::PluginChanged(Default::default());
        for (old, id) in [
            (done(2), 3),
            (done(FIRST_READ), 2),
            (done(3), 0),
            (changed(), 4),
            (changed(), 0),
        ] {
            let mut input = recording::Input { kind: Some(old) };
            ids.upgrade(&mut input);
            assert_eq!(input.kind, Some(done(id)));
        }
    }
}
