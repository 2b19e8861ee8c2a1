//! What an operator does, through the admin API of whichever appmgr is up.

use std::{sync::Arc, time::Duration};

use axum::{
    body::{Body, to_bytes},
    http::{Request, header::AUTHORIZATION},
};
use tokio::{sync::oneshot, time::sleep};
use tower::ServiceExt;

use super::roles::{ADMIN_TOKEN, Roles, Running};

const RETRY: Duration = Duration::from_secs(1);
const LONGEST_ANSWER: usize = 1 << 20;

/// Makes a request such as `PUT /plugins/chat` once, and says whether it succeeded.
pub async fn ask(roles: Arc<Roles>, request: String, body: String) -> bool {
    let mut appmgrs = roles.running();
    appmgrs.retain(|(_, running)| matches!(running, Running::Appmgr(..)));
    let chosen = appmgrs.get(roles.weather.random.below(appmgrs.len() as u64) as usize);
    let Some((_, Running::Appmgr(appmgr, _))) = chosen else {
        return false;
    };
    let (method, path) = request.split_once(' ').expect("a method and a path");
    let http = Request::builder()
        .method(method)
        .uri(format!("/admin{path}"))
        .header(AUTHORIZATION, format!("Bearer {ADMIN_TOKEN}"))
        .body(Body::from(body));
    let answering = appmgr.http().oneshot(http.expect("a well-formed request"));
    let (answer, answered) = oneshot::channel();
    // As a task of the appmgr, so that it freezes and dies with it.
    appmgr.node().spawn(async move {
        let Ok(response) = answering.await;
        let _ = answer.send(response);
    });
    let Ok(response) = answered.await else {
        return false;
    };
    let succeeded = response.status().is_success();
    let outcome = match to_bytes(response.into_body(), LONGEST_ANSWER).await {
        Ok(error) if !succeeded => String::from_utf8_lossy(&error).into_owned(),
        _ => "done".into(),
    };
    (roles.timeline).note("operator", format!("{request}: {outcome}"));
    succeeded
}

pub async fn insist(roles: Arc<Roles>, request: String) {
    while !ask(roles.clone(), request.clone(), String::new()).await {
        sleep(RETRY).await;
    }
}
