//! What an operator does, through the admin API of whichever appmgr is up.

use std::{sync::Arc, time::Duration};

use tokio::{sync::oneshot, time::sleep};

use super::{
    process::admin_request,
    supervisor::{Running, Supervisor},
};

const RETRY: Duration = Duration::from_secs(1);

/// Makes a request such as `PUT /plugins/chat` once, and says whether it succeeded.
pub async fn request(supervisor: Arc<Supervisor>, request: String, body: String) -> bool {
    let (infrastructure, mut appmgrs) = (&supervisor.infrastructure, supervisor.running());
    appmgrs.retain(|(_, running)| matches!(running, Running::Appmgr(..)));
    let chosen = infrastructure.faults.random.below(appmgrs.len() as u64);
    let Some((_, Running::Appmgr(appmgr, _))) = appmgrs.into_iter().nth(chosen as usize) else {
        return false;
    };
    let ((answer, answered), line) = (oneshot::channel(), request.clone());
    // It runs as a task of the appmgr, so that it freezes and dies with it.
    appmgr.node().clone().spawn(async move {
        let _ = answer.send(admin_request(&appmgr, &line, body).await);
    });
    let Ok((status, error)) = answered.await else {
        return false;
    };
    let outcome = match status {
        200 => "done".into(),
        _ => String::from_utf8_lossy(&error),
    };
    (infrastructure.timeline).note("operator", format!("{request}: {outcome}"));
    status == 200
}

/// Repeats a request until it succeeds.
pub async fn retry(supervisor: Arc<Supervisor>, line: String) {
    while !request(supervisor.clone(), line.clone(), String::new()).await {
        sleep(RETRY).await;
    }
}
