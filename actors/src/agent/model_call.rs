//! One attempt at a model's reply, with the hooks around it.

use std::sync::Arc;
use std::time::Duration;

use omni_core::journal::{Replied, Waste};
use omni_core::machine::{Input, ModelCall, estimate_tokens, tidy_reply};
use omni_core::{Code, Deltas, Finish, Media, Message, ModelError, ModelRequest, Price, Reply, Usage};

use super::{Assignment, gate, output};
use crate::hooks::Refusal;
use crate::log::LiveOutput;
use crate::role::Attempt;

pub(super) async fn perform(
    assignment: Arc<Assignment>,
    attempt: Attempt,
    call: ModelCall,
    live: LiveOutput,
) -> Input {
    wait_for_turn(&call).await;
    let (input_tokens, price) = (call.estimated_tokens, assignment.rules.model(call.model).price);
    next_reply(&assignment, &attempt, call, &live).await.map(Input::Replied).unwrap_or_else(|error| {
        // Providers charge for a reply that has begun, though they never report what.
        let usage = match live.streamed() {
            0 => Usage::default(),
            bytes => Usage { input_tokens, output_tokens: estimate_tokens(bytes), ..Usage::default() },
        };
        failure(error, usage, price)
    })
}

pub(super) async fn wait_for_turn(call: &ModelCall) {
    if call.delay_ms > 0 {
        tokio::time::sleep(Duration::from_millis(call.delay_ms)).await;
    }
}

pub(super) fn failure(error: ModelError, usage: Usage, price: Option<Price>) -> Input {
    let wasted = (usage.total() > 0).then(|| Waste { usage, cost_usd: price.map(|price| price.of(&usage)) });
    Input::ModelFailed { error, jitter: fastrand::f64(), wasted }
}

async fn next_reply(
    assignment: &Assignment,
    attempt: &Attempt,
    call: ModelCall,
    live: &LiveOutput,
) -> Result<Box<Replied>, ModelError> {
    let model = assignment.definition.agent.model(call.model);
    let mut messages = call.history.messages;
    // What the user sent for this task is its point, so a fallback that cannot take it does not get the task.
    let sent =
        messages.iter().skip(call.history.task_start).filter(|message| matches!(message, Message::User(_)));
    let refusal = sent
        .flat_map(Message::media)
        .filter(|_| !call.without_media)
        .find_map(|media| model.takes(media).err());
    if let Some(error) = refusal {
        return Err(ModelError::permanent(error.code, error.message));
    }
    let is_taken = |media: &Media| !call.without_media && model.takes(media).is_ok();
    if !messages.iter().flat_map(|message| message.media()).all(is_taken) {
        Arc::make_mut(&mut messages).iter_mut().for_each(|message| message.retain_media(is_taken));
    }
    let request = ModelRequest {
        session: assignment.run.session.clone(),
        prefix: assignment.prefix(attempt, &call.prefix).await?,
        messages,
        max_output_tokens: call.max_output_tokens,
        options: assignment.options(call.model),
        estimated_tokens: call.estimated_tokens,
        rebased: call.history.rebased,
    };
    let is_held_back = attempt.log.shared.hooks.iter().any(|hooks| hooks.holds_back_text());
    let (reply, rewritten) =
        ask(assignment, attempt, call.model, request, if is_held_back { &() } else { live }).await?;

    let (finish, usage) = (reply.finish, reply.usage);
    let is_answer = reply.calls.is_empty() && finish == Finish::Stop;
    let fit = assignment
        .output_schema
        .as_ref()
        .filter(|_| is_answer)
        .map(|schema| output::check(schema, &reply.text));
    let (message, defects) = tidy_reply(reply, attempt.stamp, &model.info().name);
    let verdicts = gate::judge(assignment, attempt, &message.calls, defects).await;
    let cost_usd = model.info().price.map(|price| price.of(&usage));
    Ok(Box::new(Replied { message, verdicts, finish, usage, cost_usd, rewritten, fit }))
}

/// Every request to a model goes through here. Also says whether a hook changed the reply's text.
pub(super) async fn ask(
    assignment: &Assignment,
    attempt: &Attempt,
    model: usize,
    request: ModelRequest,
    deltas: &dyn Deltas,
) -> Result<(Reply, bool), ModelError> {
    let (hooks, run) = (&attempt.log.shared.hooks, &assignment.run);
    let refused = |refusal: Refusal| ModelError::permanent(Code::HookRefused, refusal.0);
    for hooks in hooks {
        hooks.before_model(run, &request).await.map_err(refused)?;
    }
    let input_tokens = request.estimated_tokens;
    let mut reply = assignment.definition.agent.model(model).reply(request, deltas).await?;
    if reply.usage.total() == 0 {
        // Budgets must hold even when a provider reports nothing.
        let bytes = reply.text.len()
            + reply.thinking.len()
            + reply.calls.iter().map(|c| c.name.len() + c.arguments.len()).sum::<usize>();
        reply.usage = Usage { input_tokens, output_tokens: estimate_tokens(bytes), ..reply.usage };
    }
    let streamed = (!hooks.is_empty()).then(|| (reply.text.clone(), reply.thinking.clone()));
    for hooks in hooks {
        hooks.after_model(run, &mut reply).await.map_err(refused)?;
    }
    let rewritten = streamed.is_some_and(|(text, thinking)| text != reply.text || thinking != reply.thinking);
    Ok((reply, rewritten))
}
