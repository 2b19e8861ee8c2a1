use evershard_kernel::PluginSpec;

/// Plugins that belong together, such as one for maps and one for its actors.
pub trait Feature {
    /// The plugins, in catalog order.
    fn plugins(self) -> Vec<PluginSpec>;
}
