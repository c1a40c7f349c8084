//! The schema of a tool's arguments, kept short because it is sent with every request.

use omni_core::Json;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

pub(crate) fn of<A: JsonSchema>() -> Json {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let generator = settings.with_transform(RecursiveTransform(trim)).into_generator();
    let mut rest = std::mem::take(generator.into_root_schema_for::<A>().ensure_object());
    rest.remove("title");
    rest.remove("description");
    rest.remove("type");

    let mut properties: Vec<_> = match rest.remove("properties") {
        Some(Value::Object(properties)) => properties.into_iter().collect(),
        _ => Vec::new(),
    };
    // Models write arguments in the schema's order, and `required` is in the order of declaration.
    let required = required(&rest);
    properties.sort_by_key(|(name, _)| required.iter().position(|r| r == name).unwrap_or(usize::MAX));
    Json::of(&Root { r#type: "object", properties, rest }).unwrap_or_else(|_| Json::empty_object())
}

#[derive(Serialize)]
struct Root {
    r#type: &'static str,
    #[serde(serialize_with = "as_map")]
    properties: Vec<(String, Value)>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

fn as_map<S: Serializer>(pairs: &[(String, Value)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(name, value)| (name, value)))
}

fn required(schema: &Map<String, Value>) -> Vec<Value> {
    schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default()
}

/// Drops what tells a model nothing: Rust's number widths, and `null` where leaving out says the same.
fn trim(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    if schema.contains_key("format") && !allows(schema, "string") {
        schema.remove("format");
    }
    let required = required(schema);
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten();
    let optional = properties.filter(|(name, _)| !required.iter().any(|r| r == *name));
    for property in optional.filter_map(|(_, property)| property.as_object_mut()) {
        property.retain(|key, value| key != "default" || !value.is_null());
        if let Some(Value::Array(choices)) = property.get_mut("enum") {
            choices.retain(|choice| !choice.is_null());
        }
        if let Some(types) = property.get_mut("type")
            && let Some([only, null]) = types.as_array().map(Vec::as_slice)
            && null == "null"
        {
            *types = only.clone();
        }
    }
}

fn allows(schema: &Map<String, Value>, kind: &str) -> bool {
    match schema.get("type") {
        Some(Value::Array(types)) => types.iter().any(|one| one == kind),
        one => one.is_some_and(|one| one == kind),
    }
}
