//! Values on their way to a database and back. Unsigned numbers are stored by their bits.

use bytes::Bytes;
use evershard_store::Result;
use sqlx::{AssertSqlSafe, ColumnIndex, Database, Decode, Encode, Type, query::Query};

use crate::dbmgr::store::sql::failed;

/// A parameter. Even a NULL has a type, which PostgreSQL needs.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    Number(Option<u64>),
    Flag(bool),
    Text(Option<&'a str>),
    Bytes(Option<&'a [u8]>),
}

macro_rules! values_from {
    ($($from:ty => $make:expr,)*) => {$(
        impl<'a> From<$from> for Value<'a> {
            fn from(value: $from) -> Self {
                ($make)(value)
            }
        }
    )*};
}

values_from! {
    u64 => |number| Self::Number(Some(number)),
    i64 => |number| Self::Number(Some(number as u64)),
    u32 => |number| Self::Number(Some(u64::from(number))),
    Option<u64> => Self::Number,
    bool => Self::Flag,
    &'a str => |text| Self::Text(Some(text)),
    &'a String => |text: &'a String| Self::Text(Some(text)),
    &'a Bytes => |bytes: &'a Bytes| Self::Bytes(Some(bytes)),
}

/// A statement with its values bound.
pub fn query<'a, DB: Database>(text: String, values: &[Value<'a>]) -> Query<'a, DB, DB::Arguments>
where
    Option<i64>: Encode<'a, DB> + Type<DB>,
    bool: Encode<'a, DB> + Type<DB>,
    Option<&'a str>: Encode<'a, DB> + Type<DB>,
    Option<&'a [u8]>: Encode<'a, DB> + Type<DB>,
{
    let unbound = sqlx::query(AssertSqlSafe(text));
    values.iter().fold(unbound, |query, value| match *value {
        Value::Number(number) => query.bind(number.map(|number| number as i64)),
        Value::Flag(flag) => query.bind(flag),
        Value::Text(text) => query.bind(text),
        Value::Bytes(bytes) => query.bind(bytes),
    })
}

/// A selected row of either database.
pub struct Row(Box<dyn Columns>);

impl Row {
    pub fn new(row: impl Columns + 'static) -> Self {
        Self(Box::new(row))
    }

    pub fn number(&self, column: &str) -> Result<u64> {
        Ok(self.number_or_null(column)?.unwrap_or_default())
    }

    pub fn number_or_null(&self, column: &str) -> Result<Option<u64>> {
        Ok(self
            .0
            .number(column)
            .map_err(failed)?
            .map(|number| number as u64))
    }

    pub fn flag(&self, column: &str) -> Result<bool> {
        self.0.flag(column).map_err(failed)
    }

    pub fn text(&self, column: &str) -> Result<String> {
        Ok(self.text_or_null(column)?.unwrap_or_default())
    }

    pub fn text_or_null(&self, column: &str) -> Result<Option<String>> {
        Ok(self.0.text(column).map_err(failed)?.map(str::to_owned))
    }

    pub fn bytes(&self, column: &str) -> Result<Bytes> {
        Ok(self.bytes_or_null(column)?.unwrap_or_default())
    }

    pub fn bytes_or_null(&self, column: &str) -> Result<Option<Bytes>> {
        Ok(self
            .0
            .bytes(column)
            .map_err(failed)?
            .map(Bytes::copy_from_slice))
    }

    /// A column, ready to be written elsewhere.
    pub fn value(&self, column: &str, kind: Kind) -> Result<Value<'_>> {
        Ok(match kind {
            Kind::Number => Value::Number(self.number_or_null(column)?),
            Kind::Flag => Value::Flag(self.flag(column)?),
            Kind::Text => Value::Text(self.0.text(column).map_err(failed)?),
            Kind::Bytes => Value::Bytes(self.0.bytes(column).map_err(failed)?),
        })
    }
}

/// The type of a column.
#[derive(Clone, Copy)]
pub enum Kind {
    Number,
    Flag,
    Text,
    Bytes,
}

pub trait Columns: Send + Sync {
    fn number(&self, column: &str) -> sqlx::Result<Option<i64>>;
    fn flag(&self, column: &str) -> sqlx::Result<bool>;
    fn text(&self, column: &str) -> sqlx::Result<Option<&str>>;
    fn bytes(&self, column: &str) -> sqlx::Result<Option<&[u8]>>;
}

impl<R: sqlx::Row> Columns for R
where
    for<'a> &'a str: ColumnIndex<R> + Decode<'a, R::Database> + Type<R::Database>,
    for<'a> &'a [u8]: Decode<'a, R::Database> + Type<R::Database>,
    for<'a> i64: Decode<'a, R::Database> + Type<R::Database>,
    for<'a> bool: Decode<'a, R::Database> + Type<R::Database>,
{
    fn number(&self, column: &str) -> sqlx::Result<Option<i64>> {
        self.try_get(column)
    }

    fn flag(&self, column: &str) -> sqlx::Result<bool> {
        self.try_get(column)
    }

    fn text(&self, column: &str) -> sqlx::Result<Option<&str>> {
        self.try_get(column)
    }

    fn bytes(&self, column: &str) -> sqlx::Result<Option<&[u8]>> {
        self.try_get(column)
    }
}
