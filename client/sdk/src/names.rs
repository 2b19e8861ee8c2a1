//! Identifiers that differ from each other, and from those that a language has taken.

use std::collections::BTreeSet;

use heck::ToShoutySnakeCase;
use prost_reflect::EnumValueDescriptor;

/// The names in one scope.
#[derive(Clone, Default)]
pub struct Scope(BTreeSet<String>);

impl Scope {
    /// `taken` are separated by white space.
    pub fn without(taken: &str) -> Self {
        Self(taken.split_whitespace().map(String::from).collect())
    }

    /// `wanted`, with as many `_` after it as make it new.
    pub fn claim(&mut self, wanted: &str) -> String {
        self.claim_with(wanted, &[])
    }

    /// The same for a name that is also used with each of these endings.
    pub fn claim_with(&mut self, wanted: &str, endings: &[&str]) -> String {
        let uses = |name: &str| {
            Vec::from_iter(endings.iter().chain(&[""]).map(|it| format!("{name}{it}")))
        };
        let mut name = wanted.to_owned();
        while uses(&name).iter().any(|it| self.0.contains(it)) {
            name.push('_');
        }
        self.0.extend(uses(&name));
        name
    }
}

/// A value's name without its enum's, with which protobuf's style has it start.
pub fn short_value_name(value: &EnumValueDescriptor) -> &str {
    let prefix = format!("{}_", value.parent_enum().name().to_shouty_snake_case());
    let rest = value.name().strip_prefix(&prefix);
    rest.filter(|it| it.starts_with(char::is_alphabetic))
        .unwrap_or(value.name())
}
