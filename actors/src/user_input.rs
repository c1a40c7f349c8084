//! The tool with which a model asks the user for facts.

use async_trait::async_trait;
use omni_core::{CallContext, Field, Json, Question, Tool, ToolError, ToolOutput, ToolSpec, ToolTraits};
use serde::Deserialize;
use serde_json::json;

/// `get_user_input`: the run waits, in the journal, until a person answers.
pub fn user_input() -> impl Tool {
    let field = json!({
        "type": "object",
        "properties": {
            "field_name": {"type": "string"},
            "field_type": {"type": "string", "enum": ["str", "int", "float", "bool", "list", "dict"]},
            "field_description": {"type": "string"},
        },
        "required": ["field_name", "field_description"],
    });
    let parameters = json!({
        "type": "object",
        "properties": {
            "user_input_fields": {"type": "array", "items": field},
            "context": {"type": "string", "description": "Why you need this"},
        },
        "required": ["user_input_fields"],
    });
    UserInput(ToolSpec {
        name: "get_user_input".into(),
        description:
            "Ask the user for facts that you cannot find yourself, and wait. Never ask for passwords or keys."
                .into(),
        parameters: parameters.into(),
    })
}

struct UserInput(ToolSpec);

#[derive(Deserialize)]
struct Arguments {
    user_input_fields: Vec<Field>,
    context: Option<String>,
}

#[async_trait]
impl Tool for UserInput {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    fn traits(&self) -> ToolTraits {
        ToolTraits::READ_ONLY
    }

    fn validate(&self, arguments: &Json) -> Result<(), ToolError> {
        let fields = arguments.to::<Arguments>()?.user_input_fields;
        let names: std::collections::HashSet<&str> =
            fields.iter().map(|field| field.field_name.trim()).collect();
        if fields.is_empty() || names.len() < fields.len() || names.contains("") {
            return Err(ToolError::new(
                "user_input_fields needs at least one field, each with a field_name of its own.",
            ));
        }
        Ok(())
    }

    fn question(&self, arguments: &Json) -> Option<Question> {
        let Arguments { user_input_fields: fields, context } = arguments.to().ok()?;
        Some(Question::Input { fields, context })
    }

    async fn call(&self, _: &Json, _: &CallContext) -> Result<ToolOutput, ToolError> {
        Err(ToolError::new("Only a person can answer this call."))
    }
}
