//! PostgreSQL's text cannot hold a NUL, and would refuse the commit that has one for ever. So NUL
//! is stored as [`ESCAPE`] and `0`, and `ESCAPE` as itself and `1`.

use sqlx::{Column, Postgres, Row as _, Type, postgres::PgRow};

use crate::dbmgr::store::sql::{Columns, Row, Value};

/// A noncharacter, which Unicode keeps for a program's own use.
const ESCAPE: char = '\u{FDD0}';
const ESCAPED_NUL: &str = "\u{FDD0}0";
const ESCAPED_ESCAPE: &str = "\u{FDD0}1";

/// What to store in place of a value, if it cannot be stored as it is.
pub fn escaped(value: &Value<'_>) -> Option<String> {
    let Value::Text(Some(text)) = value else {
        return None;
    };
    let escape = || (text.replace(ESCAPE, ESCAPED_ESCAPE)).replace('\0', ESCAPED_NUL);
    text.contains(['\0', ESCAPE]).then(escape)
}

/// A row with its text as it was written.
pub fn unescaped(row: PgRow) -> Row {
    let restored = row.columns().iter().filter_map(|column| {
        if !<&str as Type<Postgres>>::compatible(column.type_info()) {
            return None;
        }
        let text = row.try_get::<Option<&str>, _>(column.ordinal()).ok()?;
        let text = text.filter(|text| text.contains(ESCAPE))?;
        let text = (text.replace(ESCAPED_NUL, "\0")).replace(ESCAPED_ESCAPE, "\u{FDD0}");
        Some((column.name().to_owned(), text))
    });
    let restored: Vec<_> = restored.collect();
    match restored.is_empty() {
        true => Row::new(row),
        false => Row::new(Unescaped { row, restored }),
    }
}

struct Unescaped {
    row: PgRow,
    /// The columns that differ from `row`, by name.
    restored: Vec<(String, String)>,
}

impl Columns for Unescaped {
    fn number(&self, column: &str) -> sqlx::Result<Option<i64>> {
        self.row.number(column)
    }

    fn flag(&self, column: &str) -> sqlx::Result<bool> {
        self.row.flag(column)
    }

    fn text(&self, column: &str) -> sqlx::Result<Option<&str>> {
        match self.restored.iter().find(|(name, _)| name == column) {
            Some((_, text)) => Ok(Some(text)),
            None => self.row.text(column),
        }
    }

    fn bytes(&self, column: &str) -> sqlx::Result<Option<&[u8]>> {
        self.row.bytes(column)
    }
}
