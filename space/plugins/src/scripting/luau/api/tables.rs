//! `tables`: the rows of data tables. They stay outside the VM, which gets copies of those it asks for.

use std::sync::Arc;

use mlua::{Error, Result, Table};
use prost_reflect::DynamicMessage;

use super::{Context, Key, Library, refuse};
use crate::prelude::*;

pub(super) fn install(tables: &Library) -> Result<()> {
    tables.add("get", |context, (Key(name), key): (Key, String)| {
        context.meter.charge_bytes(context.lua, key.len())?;
        let rows = named(&context, &name)?;
        if rows.layout.key.is_none() {
            return refuse(format!("the table `{name}` has no key"));
        }
        (rows.index_of(&key).map(|index| row(&context, &rows, index))).transpose()
    })?;
    tables.add("count", |context, Key(name)| {
        Ok(named(&context, &name)?.encoded.len())
    })?;
    tables.add("rows", some_rows)
}

/// `first` and `last` count from 1, as Luau does.
fn some_rows(
    context: Context,
    (Key(name), first, last): (Key, Option<f64>, Option<f64>),
) -> Result<Vec<Table>> {
    let rows = named(&context, &name)?;
    let start = first.map_or(0, |first| (first as usize).saturating_sub(1));
    let end = last.map_or(usize::MAX, |last| last as usize);
    let indices = start..end.min(rows.encoded.len());
    indices.map(|index| row(&context, &rows, index)).collect()
}

fn named(context: &Context, name: &str) -> Result<Arc<Rows>> {
    let Some(table) = TablesInUse::get(&context.tx.world, name) else {
        let all = TablesInUse::iter(&context.tx.world).map(|it| it.rows.layout.name.as_str());
        let all = Vec::from_iter(all).join(", ");
        let all = if all.is_empty() { "none" } else { &all };
        return refuse(format!(
            "this world has no table named `{name}`; it has {all}"
        ));
    };
    Ok(table.rows.clone())
}

fn row(context: &Context, rows: &Rows, index: usize) -> Result<Table> {
    let bytes = &rows.encoded[index][..];
    context.meter.charge_bytes(context.lua, bytes.len())?;
    let row = DynamicMessage::decode(rows.layout.descriptor.clone(), bytes);
    context.converter().table(&row.map_err(Error::runtime)?)
}
