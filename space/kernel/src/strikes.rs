//! Switches off a plugin that keeps panicking.

use std::time::Duration;

use evershard_protocol::proto::store::{PluginRule, PluginRules};

use crate::{CORE, Catalog, PluginPanic};

/// A plugin that panics this often within the window is switched off in that world.
const STRIKES: usize = 3;
const STRIKE_WINDOW: Duration = Duration::from_secs(300);

/// One world's recent panics, across its reloads.
#[derive(Default)]
pub struct Strikes(Vec<(String, Duration)>);

impl Strikes {
    /// Counts a panic, and returns whether its plugin has had too many.
    pub fn add(&mut self, panic: &PluginPanic, now: Duration) -> bool {
        self.0.retain(|(_, when)| now - *when < STRIKE_WINDOW);
        self.0.push((panic.plugin.clone(), now));
        self.0.iter().filter(|(it, _)| *it == panic.plugin).count() >= STRIKES
    }

    pub fn forget(&mut self, plugin: &str) {
        self.0.retain(|(it, _)| it != plugin);
    }
}

/// The rule that switches a plugin off, unless a world is better stopped than run without it.
pub fn switch_off(
    catalog: &Catalog,
    current: &PluginRules,
    panic: &PluginPanic,
) -> Option<PluginRule> {
    let PluginPanic { plugin, message } = panic;
    let is_essential = (catalog.built_in(plugin)).is_some_and(|it| it.essential.is_some());
    let rule = current.rules.iter().find(|rule| rule.name == *plugin);
    (plugin != CORE && !is_essential).then(|| PluginRule {
        name: plugin.clone(),
        enabled: false,
        // It keeps its version, for when it is switched on again.
        source: rule.and_then(|rule| rule.source.clone()),
        problem: format!("switched off after {STRIKES} panics; the last: {message}"),
    })
}
