//! `ctl entities` and `ctl entity`.

use reqwest::Method;
use serde_json::{Value, json};

use super::Admin;

pub(super) const COLUMNS: &[&str] = &["id", "name", "character", "x", "z", "components"];
pub(super) const COMPONENT_COLUMNS: &[&str] = &["component", "value"];

/// Every page, each as of its own tick.
pub(super) async fn list(admin: &Admin, world: &str) -> anyhow::Result<Value> {
    let (path, mut rows) = (["worlds", world, "entities"], Vec::<Value>::new());
    loop {
        let after = rows.last().and_then(|row| row["id"].as_str());
        let query = [("after", after.unwrap_or("0").to_owned())];
        match admin.ask(Method::GET, &path, &query, None).await? {
            Value::Array(page) if !page.is_empty() => rows.extend(page),
            _ => return Ok(rows.into()),
        }
    }
}

/// The API's answer if `json`, and otherwise a row a component.
pub(super) async fn one(admin: &Admin, world: &str, id: &str, json: bool) -> anyhow::Result<Value> {
    let path = ["worlds", world, "entities", id];
    let answer = admin.ask(Method::GET, &path, &[], None).await?;
    if json {
        return Ok(answer);
    }
    let shown = answer[0]["components"].as_object().into_iter().flatten();
    let shown = shown.map(|(name, value)| json!({ "component": name, "value": value }));
    let omitted = answer[0]["omitted"].as_array().into_iter().flatten();
    let omitted = omitted.map(|name| json!({ "component": name, "value": "(too large to show)" }));
    Ok(shown.chain(omitted).collect())
}
