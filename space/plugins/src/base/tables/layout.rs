//! What a plugin expects of a table.

use std::any::Any;

use bytes::Bytes;
use evershard_kernel::Rejection;
use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};

const MAX_NAME_BYTES: usize = 64;

/// A table's key, its references to other tables, and whether clients get it.
#[derive(Clone, Debug, Default)]
pub struct TableRules {
    key: Key,
    /// Each column, with the table that it refers to.
    pub(crate) references: Vec<(String, String)>,
    pub(crate) is_sent: bool,
}

#[derive(Clone, Debug, Default)]
enum Key {
    #[default]
    FirstField,
    Field(String),
    None,
}

impl TableRules {
    /// The row's first field is its key, and only the server has the table.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes another field the key: a string, an integer or an enum.
    #[must_use]
    pub fn key(mut self, field: &str) -> Self {
        self.key = Key::Field(field.to_owned());
        self
    }

    /// For a table whose rows may repeat, and are not looked up.
    #[must_use]
    pub fn without_key(mut self) -> Self {
        self.key = Key::None;
        self
    }

    /// Requires that each value in this field is a key of `table`. An empty cell refers to nothing.
    #[must_use]
    pub fn refers(mut self, field: &str, table: &str) -> Self {
        self.references.push((field.to_owned(), table.to_owned()));
        self
    }

    /// Sends every row to every client, as it enters a world and when the table changes.
    #[must_use]
    pub fn sent_to_clients(mut self) -> Self {
        self.is_sent = true;
        self
    }
}

/// Turns encoded rows into a `Vec` of their Rust type.
pub(super) type Decode = fn(&[Bytes]) -> Box<dyn Any + Send + Sync>;

/// A table's name, its row type and its rules, which fit each other.
#[derive(Clone)]
pub(crate) struct Layout {
    pub name: String,
    pub descriptor: MessageDescriptor,
    pub key: Option<FieldDescriptor>,
    pub rules: TableRules,
    /// Two layouts of one table that have the same identity read a text alike.
    pub identity: String,
    pub(super) decode: Option<Decode>,
}

impl Layout {
    /// `row_type` tells this descriptor from any other.
    pub fn new(
        name: &str,
        descriptor: MessageDescriptor,
        row_type: &str,
        rules: TableRules,
    ) -> Result<Self, Rejection> {
        let refuse = |why: String| Rejection(format!("the table `{name}` {why}"));
        let allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-' | b'.');
        if !(1..=MAX_NAME_BYTES).contains(&name.len()) || !name.bytes().all(allowed) {
            let why =
                format!("needs a name of 1 to {MAX_NAME_BYTES} of a-z, 0-9, `_`, `-` and `.`");
            return Err(refuse(why));
        }
        let fits_a_cell =
            |it: &FieldDescriptor| !matches!(it.kind(), Kind::Message(_) | Kind::Bytes);
        if let Some(field) = descriptor.fields().find(|it| !fits_a_cell(it)) {
            let why = "a cell holds text, a number, yes or no, an enum, or a list of those";
            return Err(refuse(format!("cannot have `{}`: {why}", field.name())));
        }
        let first = descriptor.fields().next();
        let first = first.ok_or_else(|| refuse("needs a field".into()))?;
        let naming_rows = |name: &str| match descriptor.get_field_by_name(name) {
            None => Err(refuse(format!("has no field `{name}`"))),
            Some(field) if matches!(field.kind(), Kind::Float | Kind::Double | Kind::Bool) => {
                Err(refuse(format!(
                    "cannot name a row by `{name}`: a key is text, an integer or an enum"
                )))
            }
            Some(field) => Ok(field),
        };
        let key = match &rules.key {
            Key::FirstField => Some(naming_rows(first.name())?),
            Key::Field(name) => Some(naming_rows(name)?),
            Key::None => None,
        };
        if let Some(list) = key.as_ref().filter(|key| key.is_list()) {
            return Err(refuse(format!(
                "cannot have the list `{}` as its key",
                list.name()
            )));
        }
        let mut identity = row_type.to_owned();
        identity.extend(key.iter().map(|key| format!(", by {}", key.name())));
        for (field, table) in &rules.references {
            identity += &format!(", {} in {table}", naming_rows(field)?.name());
        }
        identity.extend(rules.is_sent.then_some(", sent to clients"));
        Ok(Self {
            name: name.to_owned(),
            descriptor,
            key,
            rules,
            identity,
            decode: None,
        })
    }

    /// What messages call it, wherever a version came from.
    pub fn file(&self) -> String {
        format!("tables/{}.csv", self.name)
    }
}
