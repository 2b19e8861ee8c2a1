use std::sync::Arc;

use evershard_protocol::proto::Described;

use super::foreign;
use crate::{
    plugin_host::guarded,
    world::sections::{Care, Stored},
};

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
    pub(super) fn read(&self, version: u32, data: &[u8]) -> Result<(T, Care), String> {
        if version < self.version {
            let upgrade = self
                .upgrade
                .as_ref()
                .ok_or_else(|| format!("there is no upgrade from version {version}"))?;
            let upgraded = guarded(|| upgrade(version, data));
            return Ok((
                upgraded.unwrap_or_else(|_| Err("its upgrade panicked".into()))?,
                Care::None,
            ));
        }
        let value = read_current::<T>(self.version, version, data)?;
        let has_foreign = value.encoded_len() != data.len() && foreign::has_fields::<T>(data)?;
        Ok((
            value,
            if has_foreign {
                Care::ForeignFields
            } else {
                Care::None
            },
        ))
    }

    pub(super) fn write(&self, value: &T, stored: Option<&Stored>) -> Vec<u8> {
        let known = value.encode_to_vec();
        match stored {
            Some(stored) if stored.care == Care::ForeignFields => {
                foreign::carry::<T>(&stored.data, known)
            }
            _ => known,
        }
    }
}

pub(super) fn read_current<T: prost::Message + Default>(
    current: u32,
    version: u32,
    data: &[u8],
) -> Result<T, String> {
    if version > current {
        return Err(format!(
            "a newer build saved it as version {version}, and this one knows {current}"
        ));
    }
    T::decode(data).map_err(|error| error.to_string())
}
