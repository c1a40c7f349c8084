//! The body that starts a run, and its way to the runtime.

use std::fmt;
use std::sync::Arc;

use omni_agent::{Block, Budget, Content, Json, Mode, OnBusy, Request, Run, SessionId, Text, UserId};
use serde::de::{self, IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use utoipa::ToSchema;
use utoipa::openapi::{ArrayBuilder, Object, ObjectBuilder, OneOfBuilder, Type};

use super::client::Client;
use super::error::{Result, forbidden, unsupported};
use super::uninterrupted::uninterrupted;
use super::{Api, workspace};
use crate::wire::one_of;

/// Nulls count as absent, and unknown fields are ignored. Limits are clamped to the operator's.
#[derive(Deserialize, ToSchema)]
#[schema(examples(json!({"message": "What is in this folder?"})))]
pub(super) struct RunRequest {
    #[serde(deserialize_with = "read_message")]
    #[schema(schema_with = message_schema)]
    message: Content,
    /// Created on first use. Without one, the run gets a session of its own.
    #[schema(value_type = Option<String>)]
    session_id: Option<SessionId>,
    /// The owner of a new session. Only the operator may name someone else.
    #[schema(value_type = Option<String>)]
    user_id: Option<UserId>,
    /// A name from `/agents`.
    agent: Option<String>,
    #[schema(schema_with = on_busy_schema)]
    on_busy: Option<OnBusy>,
    mode: Option<RunMode>,
    max_steps: Option<u32>,
    budget: Option<RunBudget>,
    /// A folder inside the caller's root, which `./workspace` stands for.
    workspace_dir: Option<String>,
    /// Any JSON, for tools and hooks. The model never sees it.
    #[schema(value_type = Option<Value>)]
    context: Option<Json>,
    config: Option<RunConfig>,
    #[schema(ignore)]
    use_team: Option<bool>,
    #[schema(ignore, value_type = Option<Value>)]
    output_schema: Option<IgnoredAny>,
    #[schema(ignore, value_type = Option<Value>)]
    ralph: Option<Json>,
}

/// What happens to calls that can change things. The operator's mode applies if it is stricter.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum RunMode {
    #[serde(alias = "read-only")]
    ReadOnly,
    Ask,
    Auto,
}

/// One allowance for the run and all the agents in it.
#[derive(Default, Deserialize, ToSchema)]
struct RunBudget {
    max_steps: Option<u32>,
    max_tokens: Option<u64>,
    max_cost_usd: Option<f64>,
    max_seconds: Option<f64>,
}

/// Overrides for one run. They win over the fields of the same name beside `config`.
#[derive(Default, PartialEq, Deserialize, ToSchema)]
struct RunConfig {
    workspace_dir: Option<String>,
    max_steps: Option<u32>,
    #[schema(value_type = Option<String>)]
    system_prompt: Option<Text>,
    /// False offers the model no tools.
    enable_base_tools: Option<bool>,
    /// Offers the model only these tools.
    base_tools_filter: Option<Vec<String>>,
    #[schema(ignore)]
    enable_rag: Option<bool>,
    #[schema(ignore, value_type = Option<Value>)]
    mcp_config_path: Option<IgnoredAny>,
}

impl RunRequest {
    /// Returns once the run is durable.
    pub(super) fn submit(
        self,
        api: Arc<Api>,
        client: Client,
        idempotency_key: Option<String>,
    ) -> impl Future<Output = Result<Run>> {
        uninterrupted(async move {
            let (mut request, folder) = self.translate(&client)?;
            request.idempotency_key = idempotency_key;
            request.workspace = workspace::choose(&api.options, &client.system, &request, folder).await?;
            Ok(client.system.run(request).await?)
        })
    }

    /// The runtime's request, and the folder that it names, still unchecked.
    fn translate(mut self, client: &Client) -> Result<(Request, Option<String>)> {
        let config = self.config.take().unwrap_or_default();
        if config.mcp_config_path.is_some() {
            return Err(forbidden("no request may name an MCP config; leave out config.mcp_config_path"));
        }
        if !client.may_configure && config != RunConfig::default() {
            return Err(forbidden("this key may not override settings; leave out config"));
        }
        let wishes = [
            (self.use_team == Some(true), "teams (use_team)"),
            (config.enable_rag == Some(true), "knowledge bases (config.enable_rag)"),
            (self.output_schema.is_some(), "structured answers (output_schema)"),
            (self.ralph.is_some_and(|ralph| ralph.as_str() != "false"), "Ralph loops (ralph)"),
        ];
        if let Some((_, features)) = wishes.iter().find(|(is_asked_for, _)| *is_asked_for) {
            return Err(unsupported(features));
        }

        let RunBudget { max_steps, max_tokens, max_cost_usd, max_seconds } = self.budget.unwrap_or_default();
        let mut request = Request::new(self.message)
            .on_busy(self.on_busy.unwrap_or_default())
            .budget(Budget { max_steps, max_tokens, max_cost_usd, max_seconds })
            .mode(match self.mode {
                Some(RunMode::ReadOnly) => Mode::ReadOnly,
                Some(RunMode::Ask) => Mode::Ask,
                Some(RunMode::Auto) | None => Mode::Auto,
            });
        request.session = self.session_id;
        request.user = self.user_id;
        request.agent = client.choose_agent(self.agent)?;
        request.max_steps = config.max_steps.or(self.max_steps);
        request.context = self.context;
        request.system_prompt = config.system_prompt;
        request.tools =
            if config.enable_base_tools == Some(false) { Some(Vec::new()) } else { config.base_tools_filter };
        Ok((request, config.workspace_dir.or(self.workspace_dir)))
    }
}

fn read_message<'de, D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Content, D::Error> {
    deserializer.deserialize_any(MessageVisitor)
}

struct MessageVisitor;

#[derive(Deserialize)]
struct ContentBlock {
    r#type: String,
    text: Option<Text>,
}

impl<'de> Visitor<'de> for MessageVisitor {
    type Value = Content;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string or a list of content blocks")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> std::result::Result<Content, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> std::result::Result<Content, A::Error> {
        let mut blocks = Vec::new();
        while let Some(ContentBlock { r#type, text }) = list.next_element()? {
            if r#type != "text" {
                let refusal =
                    format!("{type:?} blocks are not supported by this version, only \"text\" blocks");
                return Err(de::Error::custom(refusal));
            }
            blocks.push(Block::Text(text.ok_or_else(|| de::Error::missing_field("text"))?));
        }
        Ok(Content(blocks))
    }
}

fn message_schema() -> OneOfBuilder {
    let text = || Object::with_type(Type::String);
    let block = ObjectBuilder::new().property("type", one_of(&["text"])).property("text", text());
    OneOfBuilder::new().item(text()).item(ArrayBuilder::new().items(block.required("type").required("text")))
}

fn on_busy_schema() -> Object {
    one_of(&["queue", "steer", "interrupt", "reject"])
}
