//! What a build without the `web` feature tells browsers.

use axum::{Router, http::StatusCode};
use evershard_assets::Assets;

const ANSWER: &str = "not found: this server was built without the cargo feature `web`, \
    so it has no console, viewer, game page or web client\n";

#[derive(Clone)]
pub(super) struct Pages;

impl Pages {
    pub fn new(_page: Option<&Assets>) -> anyhow::Result<Self> {
        Ok(Self)
    }

    /// Answers whatever `routes` does not.
    pub fn behind(self, routes: Router) -> Router {
        routes.fallback(async || (StatusCode::NOT_FOUND, ANSWER))
    }
}

#[cfg(test)]
mod tests {
    use axum::{
        body::{Body, to_bytes},
        http::Request,
        routing::get,
    };
    use tower::ServiceExt;

    use super::*;

    #[tokio::test]
    async fn a_page_is_refused_with_the_cause_and_other_routes_answer() {
        let routes = Router::new().route("/login", get(async || "gateways"));
        let routes = Pages::new(None).unwrap().behind(routes);

        for (path, status, text) in [
            ("/login", 200, "gateways"),
            ("/", 404, ANSWER),
            ("/console/", 404, ANSWER),
            ("/client/index.js", 404, ANSWER),
        ] {
            let request = Request::get(path).body(Body::empty()).unwrap();
            let response = routes.clone().oneshot(request).await.unwrap();
            assert_eq!(response.status(), status, "{path}");
            assert_eq!(to_bytes(response.into_body(), 1024).await.unwrap(), text);
        }
    }
}
