//! The names under which texts are versioned in the store. A script has its plugin's name. Other
//! data has one of the form `KIND:NAME`, which no plugin can have.

const TABLE_PREFIX: &str = "table:";

/// Whether a rule of this name is about data, and not about a plugin.
pub fn is_data(name: &str) -> bool {
    name.contains(':')
}

/// The name of a table's rule and versions.
pub fn table_source(table: &str) -> String {
    format!("{TABLE_PREFIX}{table}")
}

/// The table that has this name in the store.
pub fn table_of(source: &str) -> Option<&str> {
    source.strip_prefix(TABLE_PREFIX)
}
