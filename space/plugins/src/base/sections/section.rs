use std::sync::Arc;

use evershard_kernel::prelude::*;

use super::foreign;

/// Keeps an entity from being saved, whatever components it has. It has no effect on a character.
#[derive(Component, Clone, Copy, Debug, Default)]
pub struct Transient;

type Upgrade<T> = Arc<dyn Fn(u32, &[u8]) -> Result<T, String> + Send + Sync>;

/// The name and version under which a `T` is saved. A plain `&str` is version 1.
///
/// Adding a protobuf field needs no new version: an older build carries it along unread.
/// Changing what a field means does, and an older build then refuses the character.
pub struct Section<T> {
    pub(super) name: String,
    pub(super) version: u32,
    upgrade: Option<Upgrade<T>>,
}

impl<T> Section<T> {
    /// Version 1 of a section. The name is the data's key for ever: 1 to 64 letters, digits, `_`, `-` or `.`.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            version: 1,
            upgrade: None,
        }
    }

    /// A later version. `upgrade` is given the version and protobuf bytes of any earlier one. Its
    /// error refuses the character, or stops the world, and leaves the section as it is.
    #[must_use]
    pub fn version(
        self,
        version: u32,
        upgrade: impl Fn(u32, &[u8]) -> Result<T, String> + Send + Sync + 'static,
    ) -> Self {
        Self {
            version,
            upgrade: Some(Arc::new(upgrade)),
            ..self
        }
    }
}

impl<T> From<&str> for Section<T> {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

impl<T: Described> Section<T> {
    /// Also returns whether it has fields that this build does not know.
    pub(super) fn read(&self, version: u32, data: &[u8]) -> Result<(T, bool), Rejection> {
        if version >= self.version {
            check_version(self.version, version)?;
            return foreign::decode(data).map_err(Rejection::new);
        }
        let upgrade = self.upgrade.as_ref();
        let upgrade =
            upgrade.ok_or_else(|| format!("there is no upgrade from version {version}"))?;
        let upgraded = guarded(|| upgrade(version, data)).map_err(|_| "its upgrade panicked")?;
        Ok((upgraded?, false))
    }

    pub(super) fn encode(value: &T, stored: Option<&Stored>) -> Vec<u8> {
        match stored.filter(|stored| stored.has_foreign_fields) {
            Some(stored) => foreign::carry::<T>(&stored.data, value.encode_to_vec()),
            None => value.encode_to_vec(),
        }
    }
}

pub(crate) fn check_version(known: u32, version: u32) -> Result<(), Rejection> {
    let newer =
        || format!("a newer build saved it as version {version}, and this one knows {known}");
    Ok((version <= known).then_some(()).ok_or_else(newer)?)
}

/// Checks a name that a game gives something, and that is its key in the store.
#[track_caller]
pub(crate) const fn check_key(name: &str) {
    let (bytes, mut index) = (name.as_bytes(), 0);
    let mut is_valid = !bytes.is_empty() && bytes.len() <= 64;
    while index < bytes.len() {
        let byte = bytes[index];
        is_valid &= byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.');
        index += 1;
    }
    assert!(
        is_valid,
        "a name has 1 to 64 letters, digits, `_`, `-` or `.`"
    );
}
