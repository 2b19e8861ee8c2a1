//! What can go wrong with a plugin.

use super::InvalidPluginName;

/// Why a plugin was not added or removed. The world runs on as it was.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PluginError {
    /// The name breaks the rules.
    #[error(transparent)]
    InvalidName(#[from] InvalidPluginName),
    /// A plugin of this name is running.
    #[error("plugin `{0}` is already running")]
    AlreadyRunning(String),
    /// No plugin of this name is running.
    #[error("plugin `{0}` is not running")]
    NotRunning(String),
    /// The plugin needs one that is not running.
    #[error("plugin `{plugin}` needs `{need}`, which is not running")]
    MissingNeed {
        /// The plugin to add.
        plugin: String,
        /// The plugin that it needs.
        need: String,
    },
    /// A running plugin needs this one.
    #[error("plugin `{plugin}` is needed by `{by}`")]
    Needed {
        /// The plugin to remove.
        plugin: String,
        /// A plugin that needs it.
        by: String,
    },
    /// Building the plugin panicked, or it asked for something that a world cannot do.
    #[error("plugin `{plugin}` failed to build: {message}")]
    Build {
        /// The plugin to add.
        plugin: String,
        /// The cause.
        message: String,
    },
    /// The plugin registers hooks or required components, which Bevy allows once, and only before
    /// the component is first used.
    #[error(
        "plugin `{plugin}` registers hooks or required components for a component that has them \
         or is in use: {message}"
    )]
    ComponentInUse {
        /// The plugin to add.
        plugin: String,
        /// Bevy's message.
        message: String,
    },
    /// No order satisfies every plugin.
    #[error("plugin `{plugin}` would leave a cycle {cycle}")]
    Cycle {
        /// The plugin to add or remove.
        plugin: String,
        /// Where the cycle is, what is on it, and the plugins that made it.
        cycle: String,
    },
    /// One key was declared as two different things.
    #[error(
        "plugin `{plugin}` declares {key} as `{identity}`, \
         but plugin `{other_plugin}` declares it as `{other_identity}`"
    )]
    ConflictingDeclaration {
        /// The plugin to add.
        plugin: String,
        /// The key that both declare.
        key: String,
        /// What the new plugin declares it as.
        identity: String,
        /// The plugin that declared it first.
        other_plugin: String,
        /// What that plugin declares it as.
        other_identity: String,
    },
}

impl PluginError {
    /// Bevy panics about a component that is in use, so only its words tell.
    pub(super) fn of_build(plugin: String, message: String) -> Self {
        let signs = [
            "ArchetypeExists(",
            "DuplicateRegistration(",
            "hooks cannot be modified",
            "already has an on_",
        ];
        if signs.iter().any(|sign| message.contains(sign)) {
            Self::ComponentInUse { plugin, message }
        } else {
            Self::Build { plugin, message }
        }
    }
}

/// A plugin panicked during a tick. The world may be half-written and must be dropped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("plugin `{plugin}` panicked: {message}")]
pub struct PluginPanic {
    /// The plugin's name.
    pub plugin: String,
    /// The panic's message, and the system or observer that it came from.
    pub message: String,
}
