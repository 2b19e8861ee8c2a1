//! Serves the console's files. They hold no secret: the page asks for the token.

use axum::{
    Router,
    extract::Path,
    http::StatusCode,
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use include_dir::{Dir, include_dir};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/console");

/// Its own files and its own server, in no frame, and no way to turn text into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

pub fn routes() -> Router {
    Router::new()
        .route("/console", get(async || Redirect::temporary("console/")))
        .route("/console/", get(async || file("index.html")))
        .route(
            "/console/{*path}",
            get(async |Path(path): Path<String>| file(&path)),
        )
}

fn file(path: &str) -> Response {
    let content_type = match path.rsplit('.').next() {
        Some("html") => Some("text/html; charset=utf-8"),
        Some("css") => Some("text/css; charset=utf-8"),
        Some("js") => Some("text/javascript; charset=utf-8"),
        Some("svg") => Some("image/svg+xml"),
        _ => None,
    };
    let Some((file, content_type)) = FILES.get_file(path).zip(content_type) else {
        return (StatusCode::NOT_FOUND, "the console has no such file\n").into_response();
    };
    let headers = [
        ("content-type", content_type),
        ("content-security-policy", POLICY),
    ];
    (headers, file.contents()).into_response()
}
