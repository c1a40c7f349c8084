//! From a request to a stored run.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use omni_core::view::EventId;
use omni_core::{
    Code, Error, IdempotencyKey, MAX_ID_BYTES, OnBusy, Result, RunSpec, SessionId, Submission, UserId,
    fingerprint,
};

use super::builder::absolute;
use super::{System, no_such_run};
use crate::hooks::{self, RunInfo};
use crate::request::Request;
use crate::run::Run;
use crate::shared::{new_run_id, new_session_id};
use crate::tree::{Command, dispatch};

impl System {
    /// Sends a message, and returns once it is on stable storage.
    pub async fn run(&self, request: impl Into<Request>) -> Result<Run> {
        let mut request = request.into();
        let user = self.acting_user(request.user.take())?;
        match request.idempotency_key.take() {
            None => self.submit(request, user.unwrap_or_default(), None).await,
            Some(key) => Box::pin(self.submit_once(request, user.unwrap_or_default(), key)).await,
        }
    }

    /// Shortens the session's history now, as happens by itself near the end of the model's window.
    /// It is a run of its own, whose answer says what came of it.
    pub async fn compact(&self, session: &SessionId, agent: Option<String>) -> Result<Run> {
        self.session(session).await?;
        self.run(Request {
            agent,
            compact: true,
            ..Request::default().session(session).on_busy(OnBusy::Reject)
        })
        .await
    }

    async fn submit_once(&self, request: Request, mut user: UserId, key: String) -> Result<Run> {
        if key.is_empty() || key.len() > MAX_ID_BYTES {
            return Err(invalid(format!("an idempotency key must be 1 to {MAX_ID_BYTES} bytes long")));
        }
        let identity =
            (&request.session, &request.input, &request.agent, &request.context, &request.output_schema);
        let key =
            IdempotencyKey { key, request: fingerprint(serde_json::to_vec(&identity).unwrap_or_default()) };
        let locks = &self.tree.key_locks;
        let _turn = locks
            [BuildHasherDefault::<DefaultHasher>::new().hash_one(&key.key) as usize % locks.len()]
        .lock()
        .await;
        // Keys belong to the session's owner, who may not be the operator that is calling.
        if let Some(session) = &request.session {
            let stored = self.shared().store.session(session).await?;
            user =
                stored.map(|session| session.user).filter(|owner| self.caller.may_see(owner)).unwrap_or(user);
        }
        if let Some(run) = self.run_with_key(&user, &key).await? {
            return Ok(run);
        }
        match self.submit(request, user.clone(), Some(key.clone())).await {
            // Another process may have stored the same request first.
            Err(error) if matches!(error.code, Code::Conflict | Code::SessionOwned) => {
                self.run_with_key(&user, &key).await?.ok_or(error)
            }
            result => result,
        }
    }

    async fn run_with_key(&self, user: &UserId, key: &IdempotencyKey) -> Result<Option<Run>> {
        let Some(known) = self.shared().store.keyed_run(user, &key.key).await? else { return Ok(None) };
        if known.key != *key {
            let message = "this idempotency key was used for another request; use a new key";
            return Err(Error::new(Code::IdempotencyMismatch, message));
        }
        self.attach(&known.run, EventId::default()).await.map(Some)
    }

    async fn submit(&self, mut request: Request, user: UserId, key: Option<IdempotencyKey>) -> Result<Run> {
        let shared = self.shared();
        let session: SessionId = request.session.take().unwrap_or_else(new_session_id);
        let (run, on_busy) = (new_run_id(), request.on_busy);
        let mut spec = self.specify(request, key)?;
        if !shared.hooks.is_empty() && !spec.compact {
            let (agent, context) = (spec.agent.clone(), spec.context.clone());
            let info =
                RunInfo { run: run.clone(), session: session.clone(), user: user.clone(), agent, context };
            hooks::before_run(shared, &info, &mut spec.input).await?;
        }
        if spec.input.is_blank() && !spec.compact {
            return Err(invalid("the message is empty"));
        }
        let (caller, max_queued) = (self.caller.clone(), shared.limits.max_queued_runs);
        let submission =
            Submission { run: run.clone(), caller, user, spec: Arc::new(spec), on_busy, max_queued };
        let outcome = dispatch(shared, &session, Command::Submit(submission)).await?;
        let feed = match outcome.feed {
            Some(feed) => feed,
            None => self.feed(outcome.runs.first().ok_or_else(|| no_such_run(&run))?).await?,
        };
        Ok(Run::submitted(self.clone(), feed, outcome.joined_at))
    }

    /// What the request asks for, within what the system allows.
    fn specify(&self, request: Request, key: Option<IdempotencyKey>) -> Result<RunSpec> {
        let shared = self.shared();
        let name = request.agent.clone().or_else(|| shared.default_agent.clone()).unwrap_or_default();
        let definition = shared.definitions.get(&name).ok_or_else(|| {
            let known: Vec<&str> = shared.definitions.keys().map(String::as_str).collect();
            invalid(format!("there is no agent named {name:?}; the agents are: [{}]", known.join(", ")))
        })?;
        check_limits(&request)?;
        let workspace = request.workspace.as_deref().map(absolute).transpose()?;
        let spec = RunSpec {
            input: request.input,
            agent: name,
            kind: definition.kind().into(),
            max_steps: request.max_steps,
            budget: request.budget.within(shared.limits.budget),
            mode: request.mode.min(shared.gatekeeper.mode),
            workspace: workspace.or_else(|| shared.workspace.clone()),
            approvals: shared.gatekeeper.approvals.clone(),
            effort: request.effort,
            temperature: request.temperature,
            max_output_tokens: request.max_output_tokens,
            output_schema: request.output_schema,
            compact: request.compact,
            context: request.context,
            system_prompt: request.system_prompt,
            tools: request.tools,
            attended: shared.attended,
            key,
        };
        definition.admit(&spec)?;
        Ok(spec)
    }
}

fn check_limits(Request { max_steps, budget, max_output_tokens, temperature, .. }: &Request) -> Result<()> {
    if temperature.is_some_and(|temperature| !(0.0..=2.0).contains(&temperature)) {
        return Err(invalid("temperature must be from 0 to 2"));
    }
    let limits = [
        ("the output limit", max_output_tokens.map(|tokens| tokens as f64)),
        ("max_steps", max_steps.map(f64::from)),
        ("budget.max_steps", budget.max_steps.map(f64::from)),
        ("budget.max_tokens", budget.max_tokens.map(|tokens| tokens as f64)),
        ("budget.max_cost_usd", budget.max_cost_usd),
        ("budget.max_seconds", budget.max_seconds),
    ];
    match limits.iter().find(|(_, limit)| limit.is_some_and(|limit| !limit.is_finite() || limit <= 0.0)) {
        Some((name, _)) => Err(invalid(format!("{name} must be a number above 0"))),
        None => Ok(()),
    }
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(Code::InvalidRequest, message)
}
