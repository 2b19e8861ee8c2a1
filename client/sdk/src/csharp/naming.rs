//! C#'s names for protobuf's. They are in Pascal case, so none is a keyword.

use std::collections::BTreeMap;

use heck::ToUpperCamelCase;

use crate::{Types, names::Scope};

/// What no class may name a member, and so no class may be named itself.
pub const MEMBERS: &str =
    "Equals Finalize GetHashCode GetType MemberwiseClone ReferenceEquals ToString Types";

pub struct Names {
    /// By full name, from `global::` on.
    paths: BTreeMap<String, String>,
    namespaces: BTreeMap<String, String>,
}

impl Names {
    pub fn new(types: &Types) -> Self {
        let messages = types.messages.iter().filter(|(_, it)| !it.is_map_entry());
        let messages = messages.map(|(name, it)| (name, (it.package_name(), it.parent_message())));
        let enums = types.enums.iter();
        let enums = enums.map(|(name, it)| (name, (it.package_name(), it.parent_message())));
        // In the order of their full names, in which a message comes before what it holds.
        let all = BTreeMap::from_iter(messages.chain(enums));
        let mut names = Self {
            paths: BTreeMap::new(),
            namespaces: (all
                .values()
                .map(|(it, _)| (it.to_string(), namespace_of(it))))
            .collect(),
        };
        let mut scopes = BTreeMap::<String, Scope>::new();
        for (full_name, (package, parent)) in all {
            let outer = match parent {
                Some(parent) => format!("{}.Types", names.path(parent.full_name())),
                None => format!("global::{}", names.namespace(package)),
            };
            let scope = scopes.entry(outer.clone()).or_insert_with(|| {
                let inner = names.namespaces.values().filter_map(|it| {
                    let rest = it
                        .strip_prefix(&outer["global::".len()..])?
                        .strip_prefix('.')?;
                    rest.split('.').next()
                });
                Scope::without(&inner.fold(MEMBERS.to_owned(), |taken, it| taken + " " + it))
            });
            let own = scope.claim(&pascal(last_part(full_name)));
            names
                .paths
                .insert(full_name.clone(), format!("{outer}.{own}"));
        }
        names
    }

    pub fn namespace(&self, package: &str) -> &str {
        &self.namespaces[package]
    }

    pub fn path(&self, full_name: &str) -> &str {
        &self.paths[full_name]
    }

    pub fn own(&self, full_name: &str) -> &str {
        last_part(self.path(full_name))
    }
}

fn last_part(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

fn namespace_of(package: &str) -> String {
    match package {
        "" => "Game".into(),
        // A game may use Google's library too.
        "google.protobuf" => "Evershard.WellKnown".into(),
        _ => Vec::from_iter(package.split('.').map(pascal)).join("."),
    }
}

pub fn pascal(name: &str) -> String {
    let name = name.to_upper_camel_case();
    match name.starts_with(char::is_alphabetic) {
        true => name,
        false => format!("_{name}"),
    }
}
