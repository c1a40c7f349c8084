//! One attempt at a model's reply, with the hooks around it.

use std::sync::Arc;
use std::time::Duration;

use omni_core::journal::Replied;
use omni_core::machine::{Input, ModelCall, estimate_tokens, tidy_reply};
use omni_core::{Code, Deltas, Message, ModelError, ModelRequest, Prefix, Usage};

use super::{Assignment, gate};
use crate::hooks::Refusal;
use crate::log::LiveOutput;
use crate::role::Attempt;

pub(super) async fn perform(
    assignment: Arc<Assignment>,
    attempt: Attempt,
    call: ModelCall,
    live: LiveOutput,
) -> Input {
    if call.delay_ms > 0 {
        tokio::time::sleep(Duration::from_millis(call.delay_ms)).await;
    }
    match ask(&assignment, &attempt, call, &live).await {
        Ok(replied) => Input::Replied(replied),
        Err(error) => Input::ModelFailed { error, jitter: fastrand::f64() },
    }
}

async fn ask(
    assignment: &Assignment,
    attempt: &Attempt,
    call: ModelCall,
    live: &LiveOutput,
) -> Result<Box<Replied>, ModelError> {
    let (hooks, run) = (&attempt.log.shared.hooks, &assignment.run);
    let model = &assignment.definition.agent.model;
    let refused = |refusal: Refusal| ModelError::permanent(Code::HookRefused, refusal.0);
    let mut prefix = recorded_prefix(assignment, attempt, &call.prefix).await?;
    if let Some(system) = &assignment.system_prompt {
        prefix = Arc::new(Prefix::new(system.clone(), prefix.tools.clone()));
    }
    let request = ModelRequest {
        max_output_tokens: call.max_output_tokens,
        ..ModelRequest::new(run.session.clone(), prefix, call.messages)
    };
    for hooks in hooks {
        hooks.before_model(run, &request).await.map_err(refused)?;
    }
    let deltas: &dyn Deltas = if hooks.iter().any(|hooks| hooks.holds_back_text()) { &() } else { live };
    let mut reply = model.reply(request, deltas).await?;

    let streamed = (!hooks.is_empty()).then(|| (reply.text.clone(), reply.thinking.clone()));
    for hooks in hooks {
        hooks.after_model(run, &mut reply).await.map_err(refused)?;
    }
    let rewritten = streamed.is_some_and(|(text, thinking)| text != reply.text || thinking != reply.thinking);
    let (finish, mut usage) = (reply.finish, reply.usage);
    let (message, defects) = tidy_reply(reply, attempt.stamp, &model.info().name);
    if usage.total() == 0 {
        // Budgets must hold even when a provider reports nothing.
        let output_tokens = estimate_tokens(Message::Assistant(message.clone()).size());
        usage = Usage { input_tokens: call.estimated_tokens, output_tokens, ..usage };
    }
    let verdicts = gate::judge(assignment, attempt, &message.calls, defects).await;
    let cost_usd = model.info().price.map(|price| price.of(&usage));
    Ok(Box::new(Replied { message, verdicts, finish, usage, cost_usd, rewritten }))
}

/// A task that began before a restart may have a prefix that the definition no longer has.
async fn recorded_prefix(
    assignment: &Assignment,
    attempt: &Attempt,
    hash: &str,
) -> Result<Arc<Prefix>, ModelError> {
    if assignment.rules.prefix.hash == hash {
        return Ok(assignment.rules.prefix.clone());
    }
    match attempt.log.shared.store.prefix(hash).await {
        Ok(Some(prefix)) => Ok(Arc::new(prefix)),
        Ok(None) => Err(ModelError::permanent(
            Code::StoreDamaged,
            "the run's system prompt is missing from the store",
        )),
        Err(error) => Err(ModelError { error: error.into(), transient: true, retry_after: None }),
    }
}
