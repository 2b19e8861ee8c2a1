//! Tiled's custom properties as flat, ordered [`Property`] values.

use std::collections::BTreeMap;

use tiled::PropertyValue;

use crate::maps::{Property, object::Properties};

pub(super) fn flatten(source: &tiled::Properties) -> Properties {
    let mut properties = Properties::new();
    insert_members(&mut properties, "", source);
    properties
}

fn insert_members(properties: &mut Properties, prefix: &str, members: &tiled::Properties) {
    // Sorted, since a name with a dot in it can clash with a member's.
    for (name, value) in members.iter().collect::<BTreeMap<_, _>>() {
        insert(properties, format!("{prefix}{name}"), value);
    }
}

fn insert(properties: &mut Properties, name: String, value: &PropertyValue) {
    let value = match value {
        PropertyValue::BoolValue(value) => Property::Bool(*value),
        PropertyValue::IntValue(value) => Property::Int((*value).into()),
        PropertyValue::ObjectValue(id) => Property::Int((*id).into()),
        // By way of its digits, so that 0.1 does not become 0.10000000149.
        PropertyValue::FloatValue(value) => {
            Property::Float(value.to_string().parse().unwrap_or(f64::NAN))
        }
        PropertyValue::StringValue(text) | PropertyValue::FileValue(text) => {
            Property::Text(text.clone())
        }
        PropertyValue::ColorValue(tiled::Color {
            alpha,
            red,
            green,
            blue,
        }) => Property::Text(format!("#{alpha:02x}{red:02x}{green:02x}{blue:02x}")),
        PropertyValue::ClassValue {
            properties: members,
            ..
        } => {
            return insert_members(properties, &format!("{name}."), members);
        }
        PropertyValue::ListValue(items) => {
            for (index, item) in items.iter().enumerate() {
                insert(properties, format!("{name}.{index}"), item);
            }
            return;
        }
    };
    properties.insert(name, value);
}
