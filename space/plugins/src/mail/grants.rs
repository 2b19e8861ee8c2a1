//! Turns an operator's JSON into a letter that some plugin of the game accepts.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
};

use evershard_cluster::calls::Router;
use evershard_protocol::{
    proto::{
        placement::{EncodeLetter, LetterEncoded},
        store::{PluginRule, PluginRules},
    },
    services::MAX_LETTER_BYTES,
};
use evershard_space::Space;
use prost_reflect::DynamicMessage;

use super::{MailError, receiving::LetterType};
use crate::prelude::*;

/// By full name.
type LetterTypes = BTreeMap<String, LetterType>;

pub(super) fn route(router: Router, space: &Space) -> Router {
    let (game, blocking) = (space.game.clone(), space.node.blocking);
    let types = Arc::new(LazyLock::new(move || letter_types(&game)));
    router.on(move |call: EncodeLetter| {
        let types = types.clone();
        async move {
            let encoded = blocking.run(move || encode(&types, &call)).await;
            Ok(encoded.unwrap_or_else(|why| LetterEncoded {
                refusal: Some(why.0),
                ..LetterEncoded::default()
            }))
        }
    })
}

/// Builds each plugin with those that it needs and no others, since two may exclude each other.
/// Then it builds all at once, for one that relies on another without saying so.
fn letter_types(game: &GameSpec) -> LetterTypes {
    let everything: Vec<_> = game.catalog.iter().map(PluginSpec::name).collect();
    let each = (everything.iter()).map(|name| with_needs(&game.catalog, name));
    let mut types = LetterTypes::new();
    for running in each.chain([everything.clone()]) {
        let rules = everything.iter().map(|name| PluginRule {
            name: (*name).to_owned(),
            enabled: running.contains(name),
            ..PluginRule::default()
        });
        let rules = rules.fold(PluginRules::default(), with_rule);
        if let Ok(scratch) = scratch_world(game, &game.maps.list().start().name, rules) {
            for it in (scratch.world().resource::<Declarations>()).iter::<LetterType>() {
                types.insert(it.descriptor.full_name().to_owned(), it.clone());
            }
        }
    }
    types
}

fn with_needs<'a>(catalog: &'a Catalog, plugin: &'a str) -> Vec<&'a str> {
    let (mut found, mut open) = (Vec::new(), vec![plugin]);
    while let Some(name) = open.pop() {
        if let Some(spec) = catalog.get(name).filter(|_| !found.contains(&name)) {
            found.push(name);
            open.extend(spec.needs.iter().map(String::as_str));
        }
    }
    found
}

fn encode(
    types: &LetterTypes,
    EncodeLetter { kind, json }: &EncodeLetter,
) -> Result<LetterEncoded, Rejection> {
    let by_short_name = || types.values().find(|it| it.descriptor.name() == kind);
    let Some(LetterType {
        descriptor, encode, ..
    }) = types.get(kind).or_else(by_short_name)
    else {
        let known = Vec::from_iter(types.keys().map(String::as_str)).join(", ");
        let known = if known.is_empty() { "none" } else { &known };
        return Err(format!("no plugin accepts the letter {kind:?}; the game has {known}").into());
    };
    let name = descriptor.name();
    let json = match (json.as_str(), descriptor.fields().next()) {
        ("", None) => "{}",
        // Defaults would send nothing of worth, and use up the grant's key.
        ("", Some(field)) => {
            let field = field.name();
            return Err(format!("a {name} needs a value, such as {{\"{field}\": ...}}").into());
        }
        _ => json,
    };
    let json = &mut serde_json::Deserializer::from_str(json);
    let value = DynamicMessage::deserialize(descriptor.clone(), json);
    let payload = encode(&value.map_err(|error| format!("that is not a {name}: {error}"))?);
    if payload.len() > MAX_LETTER_BYTES {
        return Err(Rejection::new(MailError::TooLarge));
    }
    Ok(LetterEncoded {
        kind: descriptor.full_name().to_owned(),
        payload: payload.into(),
        refusal: None,
    })
}
