//! Makes every request that the OpenAPI description lists, and holds each exchange to it.

mod schema;

use std::collections::BTreeSet;

use axum::{
    body::{Body, to_bytes},
    http::Request,
};
use serde_json::{Value, json};
use tower::ServiceExt;

use self::schema::{check, resolve};
use crate::{
    actors::{FATAL, confide, with_diaries},
    scenario::{ADMIN_TOKEN, ClientExt, Cluster, protos::Confide},
};

struct Tour<'a> {
    cluster: &'a Cluster,
    description: Value,
    /// Operations and query parameters that no request has used with success yet.
    unused: BTreeSet<String>,
}

impl<'a> Tour<'a> {
    async fn start(cluster: &'a Cluster) -> Self {
        let (_, description) = cluster.try_admin("GET /openapi.json").await;
        let mut unused = BTreeSet::new();
        for (path, item) in description["paths"].as_object().unwrap() {
            for (method, operation) in item.as_object().unwrap() {
                let line = format!("{} {path}", method.to_uppercase());
                let parameters = operation["parameters"].as_array().into_iter().flatten();
                let in_query = (parameters.map(|parameter| resolve(&description, parameter)))
                    .filter(|parameter| parameter["in"] == "query");
                unused
                    .extend(in_query.map(|it| format!("{line}?{}", it["name"].as_str().unwrap())));
                unused.insert(line);
            }
        }
        Self {
            cluster,
            description,
            unused,
        }
    }

    /// The first row of a request that must succeed.
    async fn ask(&mut self, line: &str) -> Value {
        self.send(line, Value::Null, 200).await[0].take()
    }

    async fn send(&mut self, line: &str, body: Value, status: u16) -> Value {
        let (method, target) = line.split_once(' ').unwrap();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let (description, path) = (&self.description, format!("/admin{path}"));
        let mut paths = description["paths"].as_object().unwrap().iter();
        let (template, item) = paths.find(|(it, _)| matches(it, &path)).expect(line);
        let operation = &item[method.to_lowercase()];
        let text = match &body {
            Value::Null => String::new(),
            body => {
                let schema = &operation["requestBody"]["content"]["application/json"]["schema"];
                check(description, schema, body, &format!("the body of {line}"));
                body.to_string()
            }
        };

        let request = (Request::builder().method(method))
            .uri(format!("/admin{target}"))
            .header("authorization", format!("Bearer {ADMIN_TOKEN}"));
        let request = request.body(Body::from(text)).unwrap();
        let Ok(response) = self.cluster.appmgr.http().oneshot(request).await;
        let (head, body) = response.into_parts();
        let bytes = to_bytes(body, usize::MAX).await.unwrap();
        assert_eq!(head.status, status, "{line}: {bytes:?}");

        let outcome = if status == 200 { "200" } else { "default" };
        let content_type = head.headers["content-type"].to_str().unwrap();
        let content =
            resolve(description, &operation["responses"][outcome])["content"].get(content_type);
        let content = content.unwrap_or_else(|| panic!("{line} answers with {content_type}"));
        let mut answer = Value::Null;
        if content_type == "application/json" {
            answer = serde_json::from_slice(&bytes).unwrap();
            assert_ne!(answer, json!([]), "{line} has no row to check");
            check(description, &content["schema"], &answer, line);
        }
        if status == 200 {
            self.unused.remove(&format!("{method} {template}"));
            for (name, _) in query.split('&').filter_map(|pair| pair.split_once('=')) {
                let described = self.unused.remove(&format!("{method} {template}?{name}"));
                assert!(described, "{line}: {name} is not described");
            }
        }
        answer
    }
}

fn matches(template: &str, path: &str) -> bool {
    let mut pairs = template.split('/').zip(path.split('/'));
    template.matches('/').count() == path.matches('/').count()
        && pairs.all(|(wanted, given)| wanted.starts_with('{') || wanted == given)
}

#[test]
fn every_operation_and_parameter_works_as_described() {
    with_diaries(async |cluster| {
        let ada = cluster.join("ada").await;
        let (world, mut tour) = (ada.world(), Tour::start(cluster).await);
        for listing in ["maps", "players", "player?name=ada&kind=account", "catalog"] {
            tour.ask(&format!("GET /{listing}")).await;
        }
        tour.send("GET /openapi.json", Value::Null, 200).await;
        tour.send("GET /player?name=nobody", Value::Null, 404).await;

        tour.ask(&format!("GET /worlds/{world}/map")).await;
        let entity = (tour.ask(&format!("GET /worlds/{world}/entities?after=0&limit=50"))).await;
        let entity = entity["id"].as_str().unwrap();
        (tour.ask(&format!("GET /worlds/{world}/entities/{entity}"))).await;

        ada.call(&Confide { entry: FATAL }).unwrap();
        confide(&ada, 1).await;
        tour.ask("GET /actors").await;
        tour.ask("GET /actor?kind=diary&key=secrets").await;
        let dead = tour.ask("GET /dead-letters?after=0").await["id"].take();
        let resolve = format!("POST /dead-letters/{}", dead.as_str().unwrap());
        (tour.send(&resolve, json!({ "action": "discard" }), 200)).await;

        let scope = format!("world={world}&map=town");
        tour.ask(&format!("GET /plugins?{scope}")).await;
        tour.ask(&format!("PUT /plugins/beacon?{scope}")).await;
        tour.ask(&format!("GET /choices?{scope}")).await;
        (tour.ask(&format!("DELETE /plugins/beacon?{scope}&force=true"))).await;
        if cfg!(feature = "scripting") {
            for body in [json!({ "source": "local a = 1" }), json!({ "version": 1 })] {
                tour.send("PUT /plugins/idle", body, 200).await;
            }
            (tour.ask(&format!("GET /scripts/idle?version=1&{scope}"))).await;
        } else {
            tour.send("GET /scripts/idle", Value::Null, 404).await;
            (tour.unused).retain(|line| !line.starts_with("GET /admin/scripts/"));
        }

        for body in [json!({ "source": "name,price" }), json!({ "version": 1 })] {
            tour.send("PUT /tables/goods", body, 200).await;
        }
        tour.ask("DELETE /tables/goods").await;
        tour.ask("GET /tables").await;

        let recording = (tour.ask(&format!("POST /worlds/{world}/record?max_bytes=1000000"))).await;
        let recording = recording["id"].as_str().unwrap();
        tour.ask("GET /recordings").await;
        tour.ask(&format!("POST /recordings/{recording}/stop"))
            .await;
        (tour.send(
            &format!("GET /recordings/{recording}/file"),
            Value::Null,
            200,
        ))
        .await;
        tour.ask(&format!("DELETE /recordings/{recording}")).await;

        let old = tour.ask("GET /worlds").await["space"].take();
        let nodes = tour.send("GET /nodes", Value::Null, 200).await;
        let is_other = |node: &&Value| node["role"] == "space" && node["id"] != old;
        let new = &nodes.as_array().unwrap().iter().find(is_other).unwrap()["id"];
        let migrate = format!("POST /worlds/{world}/migrate");
        tour.send(&migrate, json!({ "space": new }), 200).await;
        assert_eq!(tour.ask("GET /moves").await["cause"], "operator");
        (tour.ask(&format!("POST /nodes/{}/drain", old.as_str().unwrap()))).await;

        for (line, body) in [
            (
                "POST /grant",
                json!({ "key": "1", "name": "ada", "letter": "Payment", "value": {} }),
            ),
            ("POST /announce", json!({ "text": "hello" })),
            ("POST /kick", json!({ "name": "ada", "reason": "idle" })),
            ("POST /ban", json!({ "name": "ada", "reason": "rude" })),
        ] {
            tour.send(line, body, 200).await;
        }
        let banned = json!({ "name": tour.ask("GET /bans").await["account"], "kind": "id" });
        tour.send("POST /unban", banned, 200).await;

        for listing in [
            "letters",
            "operator",
            "character?name=ada",
            "account?name=ada&kind=account",
            "account/export?name=ada&kind=account",
            "audit?before=99&limit=5",
        ] {
            tour.ask(&format!("GET /{listing}")).await;
        }
        for (line, body) in [
            (
                "POST /operators",
                json!({ "name": "bob", "read_only": true }),
            ),
            (
                "POST /character/move",
                json!({ "name": "ada", "map": "town" }),
            ),
            (
                "POST /character/rename",
                json!({ "name": "ada", "new_name": "Ada" }),
            ),
            (
                "POST /account/role",
                json!({ "name": "ada", "role": "gm", "enabled": true }),
            ),
            ("POST /account/reset", json!({ "name": "ada" })),
            ("POST /account/erase", json!({ "name": "ada" })),
        ] {
            tour.send(line, body, 200).await;
        }
        tour.ask("GET /operators").await;
        tour.ask("DELETE /operators/bob").await;
        assert_eq!(tour.unused, BTreeSet::new());
    });
}
