//! `GET /admin/openapi.json`: what the routes declare, and what holds for all of them.

use std::sync::Arc;

use axum::{Extension, Json, Router};
use heck::ToLowerCamelCase;
use serde_json::{Value, json};
use utoipa::{PartialSchema, openapi::OpenApi};
use utoipa_axum::routes;

use super::{
    error::ErrorBody,
    handler::{Admin, Routes},
};

const ABOUT: &str = "Answers are arrays, even of one row, and ids are strings. Rows may gain \
    fields. A request that changes something returns once the change has taken effect.";
const ERRORS: &str = "400 malformed, 401 wrong token, 403 no token configured, a read-only token, or \
    a foreign Host or Origin, 404 not found, 409 refused, 413 too large, 502 a node did not do its \
    part, 503 no answer.";

pub fn with_description(routes: Routes) -> Router<Admin> {
    let (router, declared) = routes.routes(routes!(describe)).split_for_parts();
    let mut description = json!(OpenApi::default().nest("/admin", declared));
    description["info"] = json!({
        "title": "Evershard admin API",
        "version": env!("CARGO_PKG_VERSION"),
        "description": ABOUT,
        "license": { "name": "MIT or Apache-2.0", "identifier": "MIT OR Apache-2.0" },
    });
    description["security"] = json!([{ "token": [] }]);
    let components = &mut description["components"];
    components["securitySchemes"]["token"] = json!({ "type": "http", "scheme": "bearer" });
    components["responses"]["Error"] = json!({
        "description": ERRORS,
        "content": { "application/json": { "schema": ErrorBody::schema() } },
    });
    values(&mut components["schemas"]).for_each(require_answer_fields);
    for operation in values(&mut description["paths"]).flat_map(values) {
        let function = operation["operationId"].as_str().unwrap_or_default();
        operation["operationId"] = function.to_lower_camel_case().into();
        operation["responses"]["200"]["description"] = "Success.".into();
        operation["responses"]["default"] = json!({ "$ref": "#/components/responses/Error" });
    }
    router.layer(Extension(Arc::new(description)))
}

/// This description.
#[utoipa::path(get, path = "/openapi.json",
    responses((status = OK, body = BTreeMap<String, Value>)))]
async fn describe(Extension(description): Extension<Arc<Value>>) -> Json<Value> {
    Json(Value::clone(&description))
}

/// An answer always has all of its fields, though some may be null. A request's body is told from
/// an answer by refusing unknown fields.
fn require_answer_fields(schema: &mut Value) {
    if let Some(Value::Array(parts)) = schema.get_mut("allOf") {
        parts.iter_mut().for_each(require_answer_fields);
    }
    if let Some(fields) = schema.get("properties").and_then(Value::as_object)
        && schema["additionalProperties"] != false
    {
        schema["required"] = fields.keys().cloned().collect();
    }
}

fn values(object: &mut Value) -> impl Iterator<Item = &mut Value> {
    (object.as_object_mut().into_iter()).flat_map(|object| object.values_mut())
}
