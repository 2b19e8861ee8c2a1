//! The routes that list, load and roll back data tables.

use std::collections::{BTreeMap, BTreeSet};

use axum::body::to_bytes;
use evershard_protocol::{
    proto::{
        inspection::ListTableFiles,
        store::{ListSourceVersions, ListSources, Scope},
    },
    sources::{table_of, table_source},
};

use super::{handler::*, worlds::running};
use crate::appmgr::{
    plugins::{Action, Change, MAX_TABLE_BYTES},
    requirements::read_rules,
};

/// Room for the largest table even if it is all quotes and line ends, which JSON escapes.
const MAX_CHANGE_BYTES: usize = 2 * MAX_TABLE_BYTES + 1024;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_tables))
        .routes(routes!(change_table, use_file))
}

#[derive(Deserialize, IntoParams)]
struct TablePath {
    /// A table's name.
    name: String,
}

/// One of the two.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct TableChange {
    /// A new version, as CSV text of at most 16 MiB.
    source: Option<String>,
    /// A stored version to use.
    version: Option<u32>,
}

#[derive(Serialize, ToSchema)]
struct Table {
    name: String,
    /// The one to use: a stored version's number, `file`, or `none` if it has neither.
    version: String,
    /// The stored ones, oldest first.
    versions: Vec<u32>,
    /// Its file in one space's assets: `same` as the version to use, `differs`, or `none`.
    file: &'static str,
    /// How many running worlds use the table.
    worlds: usize,
    /// Why one of those does not have that version.
    problem: Option<String>,
}

/// Lists the tables that have a file or a stored version, or that a running world uses.
#[utoipa::path(get, path = "/tables", responses((status = OK, body = [Table])))]
async fn list_tables(admin: Admin) -> Rows<Table> {
    rows(tables(&admin).await?)
}

/// Loads a new version of a table into every world, or goes to a stored one.
#[utoipa::path(put, path = "/tables/{name}", params(TablePath), request_body = TableChange,
    responses((status = OK, body = [Table])))]
async fn change_table(
    admin: Admin,
    Path(path): Path<TablePath>,
    body: axum::body::Body,
) -> Rows<Table> {
    let why =
        format!("the body is cut short or too long: a table may have {MAX_TABLE_BYTES} bytes");
    let body = (to_bytes(body, MAX_CHANGE_BYTES).await).map_err(|_| TooLarge(why))?;
    let TableChange { source, version } = parse_body(&body)?;
    let action = match (source, version) {
        (Some(source), None) => Action::Load(source),
        (None, Some(version)) => Action::RollBack(version),
        _ => return Err(BadRequest("give either a source or a version".into())),
    };
    change(&admin, &path.name, action).await
}

/// Has every world use the table's file again. The stored versions stay.
#[utoipa::path(delete, path = "/tables/{name}", params(TablePath),
    responses((status = OK, body = [Table])))]
async fn use_file(admin: Admin, Path(TablePath { name }): Path<TablePath>) -> Rows<Table> {
    let mut listed = tables(&admin).await?;
    listed.retain(|table| table.name == name && table.file != "none");
    match listed.first() {
        None => Err(NotFound(format!("there is no file tables/{name}.csv"))),
        Some(table) if table.version == "file" => rows(listed),
        Some(_) => change(&admin, &name, Action::Remove).await,
    }
}

async fn change(admin: &Admin, name: &str, action: Action) -> Rows<Table> {
    let change = Change {
        scope: Scope::default(),
        name: table_source(name),
        action,
        force: false,
    };
    admin.plugins.change(change).await?;
    let listed = tables(admin).await?.into_iter();
    rows(listed.filter(|table| table.name == name))
}

async fn tables(admin: &Admin) -> Result<Vec<Table>, ApiError> {
    let (space, caller) = (admin.any_space().await?, &admin.caller);
    let rules = read_rules(caller, "", 0).await?.rules.into_iter();
    let in_use: BTreeMap<_, _> = (rules.filter(|rule| rule.enabled))
        .filter_map(|rule| Some((table_of(&rule.name)?.to_owned(), rule.source?.version)))
        .collect();
    let list = ListTableFiles { in_use };
    let files = caller.call_at(&space, &list).await?.differs;
    let stored = caller.call(&ListSources {}).await?.latest;
    let worlds = running(admin, &Scope::default()).await?.into_iter();
    let used: Vec<_> = worlds.flat_map(|(_, report)| report.data).collect();

    let sources = stored.keys().chain(used.iter().map(|it| &it.name));
    let mut names: BTreeSet<&str> = sources.filter_map(|name| table_of(name)).collect();
    names.extend(files.keys().map(String::as_str));
    let mut tables = Vec::new();
    for name in names {
        let source = ListSourceVersions {
            name: table_source(name),
        };
        let mut users = used.iter().filter(|it| it.name == source.name);
        let (unstored, file) = match files.get(name) {
            Some(true) => ("file", "differs"),
            Some(false) => ("file", "same"),
            None => ("none", "none"),
        };
        tables.push(Table {
            name: name.to_owned(),
            version: (list.in_use.get(name)).map_or(unstored.into(), u32::to_string),
            versions: caller.call(&source).await?.versions,
            file,
            worlds: users.clone().count(),
            problem: users.find_map(|it| optional_text(it.problem.clone())),
        });
    }
    Ok(tables)
}
