//! What can go wrong with a plugin.

use bevy_ecs::schedule::InternedScheduleLabel;

use super::{InvalidPluginName, Panicked};

/// Why a plugin was not added or removed. The world runs on as it was.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PluginError {
    #[error(transparent)]
    InvalidName(#[from] InvalidPluginName),
    #[error("plugin `{0}` is already running")]
    AlreadyRunning(String),
    #[error("plugin `{0}` is not running")]
    NotRunning(String),
    #[error("plugin `{plugin}` needs `{need}`, which is not running")]
    MissingNeed { plugin: String, need: String },
    #[error("plugin `{plugin}` is needed by `{by}`")]
    Needed { plugin: String, by: String },
    #[error("plugin `{plugin}` failed to build: {cause}")]
    Build { plugin: String, cause: BuildError },
    /// Bevy allows those once, and only before the component is first used.
    #[error(
        "plugin `{plugin}` registers hooks or required components for a component that has them \
         or is in use: {cause}"
    )]
    ComponentInUse { plugin: String, cause: BuildError },
    /// No order satisfies every plugin.
    #[error("plugin `{plugin}` would leave a cycle {cycle}")]
    Cycle { plugin: String, cycle: String },
    #[error(
        "plugin `{plugin}` declares {key} as `{identity}`, \
         but plugin `{other_plugin}` declares it as `{other_identity}`"
    )]
    ConflictingDeclaration {
        plugin: String,
        key: String,
        identity: String,
        other_plugin: String,
        other_identity: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BuildError {
    #[error(transparent)]
    Panicked(#[from] Panicked),
    #[error("it is not `ready` after its build, and a world cannot wait")]
    NotReady,
    #[error("it adds a sub-app, which a world does not run")]
    SubApp,
    #[error("it adds systems to {0:?}, which a world does not run")]
    NeverRun(InternedScheduleLabel),
    #[error("it runs or initializes {0:?} during its build")]
    RunInBuild(InternedScheduleLabel),
    #[error("it adds the startup schedule {0:?}, which a world does not run")]
    StartupSchedule(InternedScheduleLabel),
}

impl PluginError {
    /// Bevy panics about a component that is in use, so only its words tell.
    pub(super) fn of_build(plugin: &str, cause: BuildError) -> Self {
        let signs = [
            "ArchetypeExists(",
            "DuplicateRegistration(",
            "hooks cannot be modified",
            "already has an on_",
        ];
        let plugin = plugin.to_owned();
        if signs.iter().any(|sign| cause.to_string().contains(sign)) {
            Self::ComponentInUse { plugin, cause }
        } else {
            Self::Build { plugin, cause }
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
