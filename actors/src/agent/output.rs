//! Answers that must fit a JSON Schema.

use jsonschema::{PatternOptions, Validator};
use omni_core::journal::Fit;
use omni_core::{Code, Error, Json, Result};
use serde_json::Value;

const MAX_SCHEMA_BYTES: usize = 64 * 1024;
const MAX_FAULTS_TOLD: usize = 5;

/// A schema may come from a stranger: it refers to nothing outside itself, and its patterns take linear time.
pub(super) fn compile(schema: &Json) -> Result<Validator> {
    let invalid = |fault: &dyn std::fmt::Display| {
        Error::new(Code::InvalidRequest, format!("output_schema cannot be used: {fault}"))
    };
    if schema.as_str().len() > MAX_SCHEMA_BYTES {
        return Err(invalid(&format_args!("it is over {MAX_SCHEMA_BYTES} bytes long")));
    }
    let schema: Value = schema.to().map_err(|error| invalid(&error))?;
    jsonschema::options()
        .should_validate_formats(true)
        .with_pattern_options(PatternOptions::regex())
        .build(&schema)
        .map_err(|error| invalid(&error))
}

pub(super) fn check(schema: &Json, reply: &str) -> Fit {
    let json = unfenced(reply);
    let value: Value = match serde_json::from_str(json) {
        Ok(value) => value,
        Err(error) => return Fit::Invalid(format!("it is not one JSON value ({error}).")),
    };
    let validator = match compile(schema) {
        Ok(validator) => validator,
        Err(error) => return Fit::Invalid(error.message),
    };
    let faults = validator.iter_errors(&value).take(MAX_FAULTS_TOLD);
    let faults: Vec<_> =
        faults.map(|fault| format!("at \"{}\": {}", fault.instance_path(), fault.masked())).collect();
    match faults.is_empty() {
        true => Fit::Valid((json != reply).then(|| json.into())),
        false => Fit::Invalid(faults.join("; ")),
    }
}

/// Models put JSON in a code fence even when told not to.
fn unfenced(reply: &str) -> &str {
    let reply = reply.trim();
    let fenced = reply.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    fenced.and_then(|rest| rest.split_once('\n')).map_or(reply, |(_language, json)| json.trim())
}
