//! Turns an operator's JSON into a letter that some plugin of the game accepts.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
};

use evershard_cluster::calls::Router;
use evershard_protocol::{
    proto::{
        accounts::{DescribeLetters, FieldSchema, LetterSchema, LetterSchemas},
        placement::{EncodeLetter, LetterEncoded},
    },
    services::MAX_LETTER_BYTES,
};
use evershard_space::Space;
use prost_reflect::{DynamicMessage, FieldDescriptor, Kind};

use crate::{
    base::mail::{LetterType, MailError},
    prelude::*,
};

/// By full name.
type LetterTypes = BTreeMap<String, LetterType>;

pub(super) fn route(router: Router, space: &Space) -> Router {
    let (game, blocking) = (space.game.clone(), space.node.blocking);
    let types = Arc::new(LazyLock::new(move || letter_types(&game)));
    let described = types.clone();
    let router = router.on(move |_: DescribeLetters| {
        let types = described.clone();
        async move { Ok(blocking.run(move || describe(&types)).await) }
    });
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

fn letter_types(game: &GameSpec) -> LetterTypes {
    let mut types = LetterTypes::new();
    for scratch in scratch::every_plugin(game, &game.maps.list().start().name) {
        for it in (scratch.world().resource::<Declarations>()).iter::<LetterType>() {
            let name = it.descriptor.full_name();
            // Evershard's own carry state between its plugins, which a forged one would put out of step.
            if !name.starts_with("evershard.") {
                types.insert(name.to_owned(), it.clone());
            }
        }
    }
    types
}

fn describe(types: &LetterTypes) -> LetterSchemas {
    let letters = types.iter().map(|(kind, it)| LetterSchema {
        kind: kind.clone(),
        fields: it.descriptor.fields().map(describe_field).collect(),
    });
    let letters = letters.collect();
    LetterSchemas { letters }
}

fn describe_field(field: FieldDescriptor) -> FieldSchema {
    let (kind, values) = match field.kind() {
        _ if field.is_map() => ("map".into(), Vec::new()),
        Kind::Message(_) => ("message".into(), Vec::new()),
        Kind::Enum(names) => (
            "enum".into(),
            names.values().map(|it| it.name().to_owned()).collect(),
        ),
        scalar => (format!("{scalar:?}").to_lowercase(), Vec::new()),
    };
    FieldSchema {
        name: field.name().to_owned(),
        r#type: kind,
        repeated: field.is_list(),
        values,
    }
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
