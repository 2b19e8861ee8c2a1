//! Slow or outside work, which runs off the tick and comes back in a later one.

use std::{any::type_name, fmt::Display, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use bevy_ecs::system::SystemParam;
use bytes::Bytes;
use evershard_kernel::prelude::*;
use evershard_protocol::{calls, proto::node::Role};
use futures_util::FutureExt;

/// How many jobs one world may have running.
const MAX_RUNNING: usize = 1024;
const JOB_TIMEOUT: Duration = Duration::from_secs(30);
/// So that one world's players cannot keep the store from logins.
const MAX_STORE_READS: usize = 64;
/// For a call to another node.
pub(crate) const CALL_TIMEOUT: Duration = Duration::from_secs(10);

/// Tells one job's result from another's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobId(pub(crate) u64);

/// A job has ended. Jobs are not saved: after a reload, those that were running never end.
#[derive(Message, Clone, Debug)]
pub struct JobDone<Answer: Send + Sync + 'static> {
    /// What [`Jobs::start`] returned.
    pub id: JobId,
    /// The error is the job's own, or says that it panicked or took over 30 seconds.
    pub result: Result<Answer, String>,
}

/// Adds async jobs to an [`App`].
pub trait JobAppExt {
    /// Says how to answer a `Request`: [`Jobs::start`] then runs `work` on tokio, and a
    /// [`JobDone<Answer>`] follows. Both are protobuf messages, as all that enters a world is.
    fn add_job<Request, Answer, Error, Work>(
        &mut self,
        work: impl Fn(Request) -> Work + Send + Sync + 'static,
    ) -> &mut Self
    where
        Request: prost::Message + Default + 'static,
        Answer: prost::Message + Default + 'static,
        Error: Display,
        Work: Future<Output = Result<Answer, Error>> + Send + 'static;
}

impl JobAppExt for App {
    fn add_job<Request, Answer, Error, Work>(
        &mut self,
        work: impl Fn(Request) -> Work + Send + Sync + 'static,
    ) -> &mut Self
    where
        Request: prost::Message + Default + 'static,
        Answer: prost::Message + Default + 'static,
        Error: Display,
        Work: Future<Output = Result<Answer, Error>> + Send + 'static,
    {
        let work = Arc::new(work);
        let run = Arc::new(move |request: Bytes| -> JobFuture {
            let work = work.clone();
            let job = async move {
                let request = Request::decode(request).map_err(Rejection::new)?;
                let answer = work(request).await.map_err(Rejection::new)?;
                Ok(answer.encode_to_vec().into())
            };
            let job = AssertUnwindSafe(job).catch_unwind();
            Box::pin(job.map(|outcome| outcome.map_err(|_| "the job panicked")?))
        });
        let on_reply = |world: &mut World, id, reply: Reply| {
            world.resource_mut::<RunningJobs>().0 -= 1;
            let decode = |bytes| Answer::decode(bytes).map_err(Rejection::new);
            write_done(world, id, reply.and_then(decode));
        };
        declare(
            self,
            key::<Request>(),
            type_name::<Answer>(),
            JobType { run, on_reply },
        );
        self.add_message::<JobDone<Answer>>()
    }
}

#[derive(Default)]
pub(super) struct RunningJobs(usize);

table_resource!(RunningJobs);

struct JobType {
    run: Arc<dyn Fn(Bytes) -> JobFuture + Send + Sync>,
    on_reply: fn(&mut World, u64, Reply),
}

fn key<Request>() -> String {
    format!("the job {}", type_name::<Request>())
}

/// Starts async jobs.
#[derive(SystemParam)]
pub struct Jobs<'w> {
    declarations: Res<'w, Declarations>,
    requests: Res<'w, Requests>,
    running: ResMut<'w, RunningJobs>,
}

impl Jobs<'_> {
    /// Starts a job once this tick has ended. `None` if 1,024 are running already.
    ///
    /// # Panics
    ///
    /// If no running plugin has called [`add_job`](JobAppExt::add_job) for `Request`.
    pub fn start<Request: prost::Message>(&mut self, request: Request) -> Option<JobId> {
        let name = type_name::<Request>();
        let Some(JobType { run, on_reply }) = self.declarations.get(&key::<Request>()) else {
            panic!("no plugin has called `add_job` for {name}");
        };
        let run = run.clone();
        let work = Work::Job(name, Box::new(move |request| run(request)));
        (self.running.0 < MAX_RUNNING).then(|| {
            self.running.0 += 1;
            JobId(self.requests.start(work, &request, JOB_TIMEOUT, *on_reply))
        })
    }
}

/// Writes a [`JobDone`], unless the plugin that reads it has been removed meanwhile.
pub(crate) fn write_done<Answer: Send + Sync + 'static>(
    world: &mut World,
    id: u64,
    result: Result<Answer, Rejection>,
) {
    if let Some(mut messages) = world.get_resource_mut::<Messages<JobDone<Answer>>>() {
        let (id, result) = (JobId(id), result.map_err(String::from));
        messages.write(JobDone { id, result });
    }
}

/// Reads the store, unless too many reads are under way. Its errors are for players to read.
pub(crate) fn read_store<C: calls::Call>(
    requests: &Requests,
    read: &C,
    on_reply: impl FnOnce(&mut World, u64, Result<C::Reply, Rejection>) + Send + Sync + 'static,
) -> Result<JobId, Rejection> {
    if requests.pending(Role::Dbmgr) >= MAX_STORE_READS {
        return Err("too many are asking just now; try again".into());
    }
    let id = requests.call(read, CALL_TIMEOUT, |world, id, reply| {
        let reply = reply.inspect_err(|cause| tracing::debug!(%cause, "a world's read failed"));
        on_reply(
            world,
            id,
            reply.map_err(|_| "the store does not answer; try again".into()),
        );
    });
    Ok(JobId(id))
}
