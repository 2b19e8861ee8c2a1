//! Slow or outside work, which runs off the tick and comes back in a later one.

use std::{any::type_name, collections::BTreeMap, fmt::Display, sync::Arc};

use bevy_app::App;
use bevy_ecs::{prelude::*, system::SystemParam};
use bytes::Bytes;
use futures_util::{FutureExt, future::BoxFuture};

use crate::plugin_host::{Declarations, declare};

/// How many jobs one world may have running.
const MAX_RUNNING: usize = 1024;

/// Tells one job's result from another's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobId(pub(super) u64);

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
        let job_type = JobType {
            request: type_name::<Request>(),
            work: Arc::new(move |request| {
                let work = work.clone();
                async move {
                    let request = Request::decode(request).map_err(|error| error.to_string())?;
                    let answer = work(request).await.map_err(|error| error.to_string())?;
                    Ok(answer.encode_to_vec().into())
                }
                .boxed()
            }),
            deliver: deliver::<Answer>,
        };
        declare(
            self,
            format!("the job {}", job_type.request),
            type_name::<Answer>().into(),
            Arc::new(job_type),
        );
        self.add_message::<JobDone<Answer>>()
    }
}

/// Starts async jobs.
#[derive(SystemParam)]
pub struct Jobs<'w> {
    declarations: Res<'w, Declarations>,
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
        let mut types = self
            .declarations
            .iter::<JobType>()
            .map(|(_, job_type)| job_type);
        let job_type = types.find(|job_type| job_type.request == name);
        let job_type =
            job_type.unwrap_or_else(|| panic!("no plugin has called `add_job` for {name}"));
        let running = &mut *self.running;
        (running.deliveries.len() < MAX_RUNNING).then(|| {
            running.last_id += 1;
            let (id, request) = (running.last_id, request.encode_to_vec().into());
            running.deliveries.insert(id, job_type.deliver);
            running.started.push(Job {
                id,
                name,
                request,
                work: job_type.work.clone(),
            });
            JobId(id)
        })
    }
}

type Work = Arc<dyn Fn(Bytes) -> BoxFuture<'static, Result<Bytes, String>> + Send + Sync>;
pub(super) type Deliver = fn(&mut World, JobId, Result<Bytes, String>);

struct JobType {
    request: &'static str,
    work: Work,
    deliver: Deliver,
}

/// A job for whoever drives the world to run.
pub struct Job {
    pub(crate) id: u64,
    /// The request's type.
    pub(crate) name: &'static str,
    pub(crate) request: Bytes,
    work: Work,
}

impl Job {
    pub(crate) fn run(self) -> BoxFuture<'static, Result<Bytes, String>> {
        let work = std::panic::AssertUnwindSafe((self.work)(self.request)).catch_unwind();
        work.map(|outcome| outcome.unwrap_or_else(|_| Err("the job panicked".into())))
            .boxed()
    }
}

#[derive(Resource, Default)]
struct RunningJobs {
    last_id: u64,
    started: Vec<Job>,
    deliveries: BTreeMap<u64, Deliver>,
}

pub(crate) fn take_started(world: &mut World) -> Vec<Job> {
    std::mem::take(&mut world.resource_mut::<RunningJobs>().started)
}

pub(crate) fn finish(world: &mut World, id: u64, result: Result<Bytes, String>) {
    if let Some(deliver) = world.resource_mut::<RunningJobs>().deliveries.remove(&id) {
        deliver(world, JobId(id), result);
    }
}

pub(super) fn deliver<Answer>(world: &mut World, id: JobId, result: Result<Bytes, String>)
where
    Answer: prost::Message + Default + 'static,
{
    let result = result.and_then(|bytes| Answer::decode(bytes).map_err(|error| error.to_string()));
    // Its plugin may have been removed meanwhile.
    if let Some(mut messages) = world.get_resource_mut::<Messages<JobDone<Answer>>>() {
        messages.write(JobDone { id, result });
    }
}

pub(super) fn add(app: &mut App) {
    app.init_resource::<RunningJobs>();
}
