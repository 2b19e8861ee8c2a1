//! Checks a value against the part of JSON Schema that the description uses.

use serde_json::Value;

/// Follows a `$ref`, if `part` is one.
pub fn resolve<'a>(description: &'a Value, part: &'a Value) -> &'a Value {
    match part["$ref"].as_str() {
        Some(target) => (description.pointer(&target[1..])).unwrap_or_else(|| panic!("{target}")),
        None => part,
    }
}

/// Stricter than JSON Schema: an object may have no field that is not described.
pub fn check(description: &Value, schema: &Value, value: &Value, at: &str) {
    let schema = resolve(description, schema);
    if let Some(choices) = schema["oneOf"].as_array() {
        // Only for what may be null.
        let fits = |choice: &&Value| (choice["type"] == "null") == value.is_null();
        return check(description, choices.iter().find(fits).unwrap(), value, at);
    }
    if let Some(parts) = schema["allOf"].as_array() {
        let mut rest = value.as_object().unwrap().clone();
        for part in parts.iter().map(|part| resolve(description, part)) {
            let names = part["properties"].as_object().unwrap().keys();
            let own = names.filter_map(|name| rest.remove_entry(name)).collect();
            check(description, part, &Value::Object(own), at);
        }
        return assert!(rest.is_empty(), "{at} has undescribed fields: {rest:?}");
    }
    let types = match &schema["type"] {
        Value::Array(types) => types.clone(),
        one => vec![one.clone()],
    };
    let is = |name: &Value| match name.as_str().unwrap_or_else(|| panic!("{at} has no type")) {
        "null" => value.is_null(),
        "boolean" => value.is_boolean(),
        "integer" => value.is_u64() || value.is_i64(),
        "number" => value.is_number(),
        "string" => value.is_string(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        other => panic!("{at} has the unknown type {other}"),
    };
    assert!(types.iter().any(is), "{at} is {value}, not {types:?}");
    if let Some(choices) = schema["enum"].as_array() {
        assert!(choices.contains(value), "{at} is {value}");
    }
    for item in value.as_array().into_iter().flatten() {
        check(description, &schema["items"], item, &format!("{at}[]"));
    }
    let Some(fields) = value.as_object() else {
        return;
    };
    for name in schema["required"].as_array().into_iter().flatten() {
        assert!(
            fields.contains_key(name.as_str().unwrap()),
            "{at} lacks {name}"
        );
    }
    for (name, field) in fields {
        let at = format!("{at}.{name}");
        match schema["properties"].get(name) {
            Some(described) => check(description, described, field, &at),
            None => assert!(
                schema["additionalProperties"].is_object(),
                "{at} is not described"
            ),
        }
    }
}
