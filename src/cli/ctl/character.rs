//! `ctl character` and `ctl letters`

use serde_json::{Value, json};

use super::admin::{Admin, cell, get};
use crate::cli::output;

/// Each list of a character, and its columns.
const LISTS: [(&str, &str); 6] = [
    ("undecoded", "name version problem"),
    ("followers", "id components undecoded"),
    (
        "letters",
        "sent_at kind value correspondent returned granted",
    ),
    ("grants", "granted_at kind value key to"),
    ("kept_letters", "sent_at kind value"),
    ("scores", "board score"),
];

pub(super) async fn show(admin: &Admin, name: String) -> anyhow::Result<()> {
    let answer = admin
        .ask(&get(&["character"]).query("name", Some(name)))
        .await?;
    let character = &answer[0];
    if admin.json {
        return output::line(character);
    }
    admin.print(&answer, "name id account world map")?;
    let named = |key: &str| character[key].as_object().into_iter().flatten();
    let components = named("components").map(|(name, it)| json!({ "name": name, "value": it }));
    print_part(admin, "components", &components.collect(), "name value")?;
    let storage = named("storage")
        .map(|(key, it)| json!({ "key": key, "kind": it["kind"], "value": it["value"] }));
    print_part(admin, "storage", &storage.collect(), "key kind value")?;
    (LISTS.iter())
        .try_for_each(|&(list, columns)| print_part(admin, list, &character[list], columns))
}

fn print_part(admin: &Admin, title: &str, rows: &Value, columns: &str) -> anyhow::Result<()> {
    if rows[0].is_null() {
        return Ok(());
    }
    output::line(format_args!("\n{}:", title.replace('_', " ")))?;
    admin.print(rows, columns)
}

pub(super) async fn letters(admin: &Admin) -> anyhow::Result<()> {
    let answer = admin.ask(&get(&["letters"])).await?;
    if admin.json {
        return output::line(answer);
    }
    let describe = |field: &Value| {
        let list = if field["repeated"] == true {
            "repeated "
        } else {
            ""
        };
        format!("{list}{} {}", cell(&field["type"]), cell(&field["name"]))
    };
    let rows = answer.as_array().into_iter().flatten().map(|letter| {
        let fields = letter["fields"].as_array().into_iter().flatten();
        vec![
            cell(&letter["letter"]),
            Vec::from_iter(fields.map(describe)).join(", "),
        ]
    });
    output::table(&["letter", "fields"], rows)
}
