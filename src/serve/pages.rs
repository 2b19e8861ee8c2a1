//! What browsers load: the game's page, the generic viewer and the web client.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{bail, ensure};
use axum::{
    Router,
    http::{HeaderMap, Method, StatusCode, Uri, header},
    response::{IntoResponse, Redirect, Response},
};
use bytes::Bytes;
use evershard_assets::Assets;
use include_dir::{Dir, include_dir};
use percent_encoding::percent_decode_str;
use xxhash_rust::xxh3::xxh3_64;

use crate::game::files_of;

static VIEWER: Dir<'static> = include_dir!("$CARGO_MANIFEST_DIR/src/serve/viewer");

const INDEX: &str = "index.html";
/// The server's own folders and routes, which would hide a game's files.
const TAKEN_FOLDERS: [&str; 4] = ["admin", "client", "console", "viewer"];
const TAKEN_FILES: [&str; 5] = ["game", "healthz", "login", "metrics", "readyz"];

/// A player's key is kept in this origin, so no code runs but the server's own files. Connections
/// can go anywhere, since gateways come and go.
const POLICY: &str = "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; \
    img-src 'self' data: blob:; media-src 'self' data: blob:; connect-src 'self' https: wss: ws:; \
    object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

/// Every file, by the path of its URL. A request never reaches the disk.
#[derive(Clone)]
pub(super) struct Pages(BTreeMap<String, File>);

#[derive(Clone)]
struct File {
    bytes: Bytes,
    content_type: String,
    etag: String,
}

impl Pages {
    /// Without a page of the game's own, `/` is the viewer.
    pub fn new(page: Option<&Assets>) -> anyhow::Result<Self> {
        let viewer = files_of(&VIEWER);
        let mut pages = Self(BTreeMap::new());
        pages.add_folder("/client/", &files_of(&evershard_client::WEB_MODULES))?;
        pages.add_folder("/viewer/", &viewer)?;
        match page {
            Some(page) => {
                check_names(&page.list(""))?;
                pages.add_folder("/", page)?;
            }
            None => pages.add_file("/", INDEX, &viewer)?,
        }
        Ok(pages)
    }

    /// Answers whatever `routes` does not.
    pub fn behind(self, routes: Router) -> Router {
        let pages = Arc::new(self);
        routes.fallback(async move |method: Method, uri: Uri, headers: HeaderMap| {
            pages.answer(&method, &uri, &headers)
        })
    }

    fn add_folder(&mut self, prefix: &str, files: &Assets) -> anyhow::Result<()> {
        // Such as `.env`, which is in the folder by accident.
        let is_hidden = |name: &str| name.split('/').any(|part| part.starts_with('.'));
        let names = files.list("");
        (names.iter().filter(|name| !is_hidden(name)))
            .try_for_each(|name| self.add_file(prefix, name, files))
    }

    fn add_file(&mut self, prefix: &str, name: &str, files: &Assets) -> anyhow::Result<()> {
        let bytes = Bytes::from_owner(files.read(name)?);
        let mime = mime_guess::from_path(name).first_or_octet_stream();
        let file = File {
            etag: format!("\"{:016x}\"", xxh3_64(&bytes)),
            content_type: match mime.type_() {
                mime_guess::mime::TEXT => format!("{mime}; charset=utf-8"),
                _ => mime.to_string(),
            },
            bytes,
        };
        self.0.insert(format!("{prefix}{name}"), file);
        Ok(())
    }

    fn answer(&self, method: &Method, uri: &Uri, headers: &HeaderMap) -> Response {
        let path = percent_decode_str(uri.path()).decode_utf8_lossy();
        let file = match path.ends_with('/') {
            true => self.0.get(&format!("{path}{INDEX}")),
            false => self.0.get(&*path),
        };
        match file {
            Some(file) if matches!(*method, Method::GET | Method::HEAD) => file.answer(headers),
            Some(_) => {
                let allowed = [(header::ALLOW, "GET, HEAD")];
                (StatusCode::METHOD_NOT_ALLOWED, allowed).into_response()
            }
            // Without the slash, the folder's relative links would miss.
            None if self.0.contains_key(&format!("{path}/{INDEX}")) => {
                Redirect::temporary(&format!("{}/", uri.path())).into_response()
            }
            None => (StatusCode::NOT_FOUND, "not found\n").into_response(),
        }
    }
}

impl File {
    fn answer(&self, request: &HeaderMap) -> Response {
        let headers = [
            (header::CONTENT_TYPE, self.content_type.as_str()),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            // A browser asks each time, so it never mixes the modules of two builds.
            (header::CACHE_CONTROL, "no-cache"),
            (header::ETAG, self.etag.as_str()),
        ];
        // A list, whose tags a proxy that compresses may have marked as weak.
        let cached = (request.get(header::IF_NONE_MATCH)).and_then(|tags| tags.to_str().ok());
        if cached.is_some_and(|tags| tags.contains(&self.etag)) {
            (StatusCode::NOT_MODIFIED, headers).into_response()
        } else {
            (headers, self.bytes.clone()).into_response()
        }
    }
}

fn check_names(names: &[String]) -> anyhow::Result<()> {
    ensure!(
        names.iter().any(|name| name == INDEX),
        "the game's page has no {INDEX}"
    );
    for name in names {
        let top = name.split_once('/').map_or(name.as_str(), |(top, _)| top);
        if TAKEN_FOLDERS.contains(&top) || TAKEN_FILES.contains(&name.as_str()) {
            bail!("the game's page cannot have {name}: /{top} is the server's own");
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use axum::body::to_bytes;

    use super::*;

    fn pages(files: &[(&str, &'static str)]) -> anyhow::Result<Pages> {
        let files = (files.iter()).map(|(name, text)| (name.to_string(), text.as_bytes()));
        Pages::new(Some(&Assets::embedded(files)))
    }

    fn get(pages: &Pages, path: &str) -> Response {
        pages.answer(&Method::GET, &path.parse().unwrap(), &HeaderMap::new())
    }

    async fn body(response: Response) -> Bytes {
        to_bytes(response.into_body(), usize::MAX).await.unwrap()
    }

    #[tokio::test]
    async fn the_viewer_is_the_front_page_unless_the_game_has_its_own() {
        let (plain, own) = (
            Pages::new(None).unwrap(),
            pages(&[(INDEX, "ours")]).unwrap(),
        );

        assert_eq!(body(get(&own, "/?from=a-friend")).await, "ours");
        let viewer = VIEWER.get_file(INDEX).unwrap().contents();
        assert_eq!(body(get(&own, "/viewer/")).await, viewer);
        assert_eq!(body(get(&plain, "/")).await, viewer);
        assert_eq!(get(&own, "/viewer").headers()[header::LOCATION], "/viewer/");
    }

    #[test]
    fn files_come_with_their_types_and_the_policy() {
        let pages = pages(&[(INDEX, ""), ("art/é 1.png", ""), ("game/a.wasm", "")]).unwrap();
        for (path, content_type) in [
            ("/", "text/html; charset=utf-8"),
            ("/client/index.js", "text/javascript; charset=utf-8"),
            ("/art/%C3%A9%201.png", "image/png"),
            ("/game/a.wasm", "application/wasm"),
        ] {
            let response = get(&pages, path);
            assert_eq!(response.headers()[header::CONTENT_TYPE], content_type);
            assert_eq!(response.headers()[header::CONTENT_SECURITY_POLICY], POLICY);
        }
    }

    #[test]
    fn nothing_else_is_served() {
        let pages = pages(&[(INDEX, ""), (".env", ""), ("art/.git/HEAD", "")]).unwrap();
        for path in ["/.env", "/art/.git/HEAD", "/art/", "/../Cargo.toml", "/%ff"] {
            assert_eq!(get(&pages, path).status(), StatusCode::NOT_FOUND, "{path}");
        }
        let post = pages.answer(&Method::POST, &Uri::from_static("/"), &HeaderMap::new());
        assert_eq!(post.status(), StatusCode::METHOD_NOT_ALLOWED);
    }

    #[test]
    fn a_cached_file_is_good_until_a_build_changes_it() {
        let first = get(&pages(&[(INDEX, "one")]).unwrap(), "/");
        assert_eq!(first.headers()[header::CACHE_CONTROL], "no-cache");
        let etag = first.headers()[header::ETAG].clone();
        let cached = HeaderMap::from_iter([(header::IF_NONE_MATCH, etag)]);
        let again = |text| {
            let pages = pages(&[(INDEX, text)]).unwrap();
            (pages.answer(&Method::GET, &Uri::from_static("/"), &cached)).status()
        };

        assert_eq!(again("one"), StatusCode::NOT_MODIFIED);
        assert_eq!(again("two"), StatusCode::OK);
    }

    #[test]
    fn a_page_that_cannot_be_served_whole_is_refused() {
        let error = |files| pages(files).err().unwrap().to_string();

        assert!(error(&[("main.js", "")]).contains("no index.html"));
        assert!(error(&[(INDEX, ""), ("client/a.js", "")]).contains("/client is the server's"));
        assert!(error(&[(INDEX, ""), ("login", "")]).contains("/login is the server's"));
    }
}
