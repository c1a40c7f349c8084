//! The body that starts a run, and its way to the runtime.

use std::sync::Arc;

use omni_agent::{Budget, Content, Effort, Json, Mode, OnBusy, Request, Run, SessionId, Text, UserId};
use serde::Deserialize;
use serde::de::IgnoredAny;
use utoipa::ToSchema;
use utoipa::openapi::Object;

use super::client::Client;
use super::error::{Result, forbidden, unsupported};
use super::uninterrupted::uninterrupted;
use super::{Api, ApiOptions, message, workspace};
use crate::wire::one_of;

/// Nulls count as absent, and unknown fields are ignored. Limits are clamped to the operator's.
#[derive(Deserialize, ToSchema)]
#[schema(examples(json!({"message": "What is in this folder?"})))]
pub(super) struct RunRequest {
    #[serde(deserialize_with = "message::read")]
    #[schema(schema_with = message::schema)]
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
    #[schema(schema_with = effort_schema)]
    reasoning_effort: Option<Effort>,
    #[schema(minimum = 0, maximum = 2)]
    temperature: Option<f64>,
    /// The most tokens of one reply, up to LLM_MAX_TOKENS.
    #[schema(minimum = 1)]
    max_tokens: Option<u64>,
    /// A JSON Schema that the answer must fit. The answer is then also given as `output`.
    #[schema(value_type = Option<Object>)]
    output_schema: Option<Json>,
    config: Option<RunConfig>,
    #[schema(ignore)]
    use_team: Option<bool>,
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
    #[schema(schema_with = effort_schema)]
    reasoning_effort: Option<Effort>,
    #[schema(minimum = 0, maximum = 2)]
    temperature: Option<f64>,
    /// The most tokens of one reply, up to LLM_MAX_TOKENS.
    #[schema(minimum = 1)]
    max_tokens: Option<u64>,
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
            let (mut request, folder) = self.translate(&api.options, &client)?;
            request.idempotency_key = idempotency_key;
            request.workspace = workspace::choose(&api.options, &client.system, &request, folder).await?;
            Ok(client.system.run(request).await?)
        })
    }

    /// The runtime's request, and the folder that it names, still unchecked.
    fn translate(mut self, options: &ApiOptions, client: &Client) -> Result<(Request, Option<String>)> {
        let mut config = self.config.take().unwrap_or_default();
        config.reasoning_effort = config.reasoning_effort.or(self.reasoning_effort);
        config.temperature = config.temperature.or(self.temperature);
        config.max_tokens = config.max_tokens.or(self.max_tokens);
        if config.mcp_config_path.is_some() {
            return Err(forbidden("no request may name an MCP config; leave out config.mcp_config_path"));
        }
        if !client.may_configure && config != RunConfig::default() {
            return Err(forbidden(
                "this key may not override settings; leave out config, reasoning_effort, temperature and max_tokens",
            ));
        }
        let wishes = [
            (self.use_team == Some(true), "teams (use_team)"),
            (config.enable_rag == Some(true), "knowledge bases (config.enable_rag)"),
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
        request.effort = config.reasoning_effort;
        request.temperature = config.temperature;
        request.max_output_tokens =
            config.max_tokens.map(|tokens| tokens.min(options.max_output_tokens.unwrap_or(u64::MAX)));
        request.output_schema = self.output_schema;
        request.system_prompt = config.system_prompt;
        request.tools =
            if config.enable_base_tools == Some(false) { Some(Vec::new()) } else { config.base_tools_filter };
        Ok((request, config.workspace_dir.or(self.workspace_dir)))
    }
}

fn effort_schema() -> Object {
    one_of(&["none", "minimal", "low", "medium", "high", "xhigh", "max"])
}

fn on_busy_schema() -> Object {
    one_of(&["queue", "steer", "interrupt", "reject"])
}
