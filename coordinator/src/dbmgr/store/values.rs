//! Values on their way to a database and back. Unsigned numbers are stored by their bits.

use std::borrow::Cow;

use bytes::Bytes;
use evershard_protocol::ids::{AccountId, CharacterId, Epoch, NodeId, WorldId};
use evershard_store::Result;
use sqlx::{AssertSqlSafe, ColumnIndex, Database, Decode, Encode, Type, query::Query};

use super::{errors::explain, schema::Kind};

/// A parameter or a column. Even a NULL has a type, which PostgreSQL needs.
#[derive(Clone)]
pub enum Value<'a> {
    Number(Option<u64>),
    Flag(bool),
    Text(Option<Cow<'a, str>>),
    Bytes(Option<&'a [u8]>),
}

macro_rules! values_from {
    ($($value:ident: $($from:ty),* => $make:expr;)*) => {$($(
        impl<'a> From<$from> for Value<'a> {
            fn from($value: $from) -> Self {
                $make
            }
        }
    )*)*};
}

values_from! {
    number: u64 => Self::Number(Some(number));
    number: i64, u32, usize => Self::Number(Some(number as u64));
    id: AccountId, CharacterId, Epoch, NodeId, WorldId => id.0.into();
    id: &AccountId, &CharacterId, &WorldId, &u64 => (*id).into();
    number: Option<u32> => Self::Number(number.map(u64::from));
    world: Option<WorldId> => Self::Number(world.map(|id| id.0));
    flag: bool => Self::Flag(flag);
    text: &'a str, &'a String => Self::Text(Some(text.into()));
    text: Option<&'a str> => Self::Text(text.map(Cow::from));
    bytes: &'a Bytes, &'a [u8] => Self::Bytes(Some(bytes));
    bytes: &'a Option<Vec<u8>> => Self::Bytes(bytes.as_deref());
}

/// A statement with its values bound.
pub fn query<'a, DB: Database>(text: String, values: &'a [Value]) -> Query<'a, DB, DB::Arguments>
where
    Option<i64>: Encode<'a, DB> + Type<DB>,
    bool: Encode<'a, DB> + Type<DB>,
    Option<&'a str>: Encode<'a, DB> + Type<DB>,
    Option<&'a [u8]>: Encode<'a, DB> + Type<DB>,
{
    let unbound = sqlx::query(AssertSqlSafe(text));
    values.iter().fold(unbound, |query, value| match value {
        Value::Number(number) => query.bind(number.map(|number| number as i64)),
        Value::Flag(flag) => query.bind(*flag),
        Value::Text(text) => query.bind(text.as_deref()),
        Value::Bytes(bytes) => query.bind(*bytes),
    })
}

/// A selected row of either database.
pub struct Row {
    columns: Box<dyn Columns>,
    /// Undoes what the database's session did to text in order to store it.
    unescape: fn(&str) -> Cow<'_, str>,
}

impl Row {
    pub fn new(row: impl Columns + 'static, unescape: fn(&str) -> Cow<'_, str>) -> Self {
        let columns = Box::new(row);
        Self { columns, unescape }
    }

    pub fn number(&self, column: &str) -> Result<u64> {
        Ok(self.number_or_null(column)?.unwrap_or_default())
    }

    pub fn number_or_null(&self, column: &str) -> Result<Option<u64>> {
        let number = self.columns.number(column).map_err(explain)?;
        Ok(number.map(|number| number as u64))
    }

    pub fn flag(&self, column: &str) -> Result<bool> {
        self.columns.flag(column).map_err(explain)
    }

    pub fn text(&self, column: &str) -> Result<String> {
        Ok(self.text_or_null(column)?.unwrap_or_default().into_owned())
    }

    pub fn text_or_null(&self, column: &str) -> Result<Option<Cow<'_, str>>> {
        let text = self.columns.text(column).map_err(explain)?;
        Ok(text.map(self.unescape))
    }

    pub fn bytes(&self, column: &str) -> Result<Bytes> {
        let bytes = self.bytes_or_null(column)?;
        Ok(Bytes::copy_from_slice(bytes.unwrap_or_default()))
    }

    pub fn bytes_or_null(&self, column: &str) -> Result<Option<&[u8]>> {
        self.columns.bytes(column).map_err(explain)
    }

    /// A column, ready to be written elsewhere.
    pub fn value(&self, column: &str, kind: Kind) -> Result<Value<'_>> {
        Ok(match kind {
            Kind::Number => Value::Number(self.number_or_null(column)?),
            Kind::Flag => Value::Flag(self.flag(column)?),
            Kind::Text => Value::Text(self.text_or_null(column)?),
            Kind::Bytes => Value::Bytes(self.bytes_or_null(column)?),
        })
    }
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
