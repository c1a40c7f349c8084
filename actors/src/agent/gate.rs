//! The one way to a tool: validate, policy, approval, run, cap the output. A check that fails denies.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use omni_core::journal::{Record, Verdict};
use omni_core::machine::Input;
use omni_core::{
    Answer, CallContext, Caller, Question, Reach, Tool, ToolCall, ToolError, ToolOutput, ToolResult,
    command_has_prefix,
};
use omni_tools::cap_output;
use tokio::sync::oneshot;

use super::Assignment;
use crate::log::LiveOutput;
use crate::role::Attempt;
use crate::task::catch_panic;
use crate::tree::ToolJob;

/// The verdict on each of a reply's calls. It is recorded with the reply, and the machine acts on it.
pub(super) async fn judge(
    assignment: &Assignment,
    attempt: &Attempt,
    calls: &[ToolCall],
    defects: Vec<Option<String>>,
) -> Vec<Verdict> {
    let mut verdicts = Vec::with_capacity(calls.len());
    for (call, defect) in calls.iter().zip(defects) {
        let verdict = defect.map_or_else(|| by_policy(assignment, call), Verdict::Refuse);
        verdicts.push(match &verdict {
            Verdict::Ask(Question::Approval { operator_only, command, asks: None }, access)
                if is_approved(assignment, attempt, &call.name, *operator_only, command.as_deref()).await =>
            {
                Verdict::Run(*access)
            }
            _ => verdict,
        });
    }
    verdicts
}

fn by_policy(assignment: &Assignment, call: &ToolCall) -> Verdict {
    let Some(tool) = assignment.tool(&call.name) else {
        return Verdict::Refuse(unknown_tool(assignment, call));
    };
    catch_unwind(AssertUnwindSafe(|| assignment.gatekeeper.judge(tool.as_ref(), &call.arguments)))
        .unwrap_or_else(|_| Verdict::Refuse("The tool crashed while checking these arguments.".into()))
}

fn unknown_tool(assignment: &Assignment, call: &ToolCall) -> String {
    let names: Vec<&str> = assignment.rules.prefix.tools.iter().map(|tool| tool.name.as_str()).collect();
    format!("There is no tool named {}. The tools are: [{}].", call.name, names.join(", "))
}

/// Whether an earlier approval covers this call. If the store cannot say, a person is asked.
async fn is_approved(
    assignment: &Assignment,
    attempt: &Attempt,
    tool: &str,
    operator_only: bool,
    command: Option<&str>,
) -> bool {
    if attempt.log.read(|book| book.ledger().is_approved(tool, operator_only)) {
        return true;
    }
    let Some(command) = command else { return false };
    let grants = attempt.log.shared.store.grants(&assignment.run.user).await.unwrap_or_default();
    let mut usable =
        grants.iter().filter(|grant| grant.tool == tool && (grant.by_operator || !operator_only));
    usable.any(|grant| command_has_prefix(command, &grant.prefix))
}

/// A call that was judged where it could be confined must not run unapproved where it cannot.
async fn may_reach(assignment: &Assignment, attempt: &Attempt, tool: &dyn Tool, call: &ToolCall) -> bool {
    let reach =
        catch_unwind(AssertUnwindSafe(|| (tool.reach(&call.arguments), tool.command(&call.arguments))));
    let Ok((reach, command)) = reach else { return false };
    if reach == Reach::Usual {
        return true;
    }
    let operator_only = assignment.gatekeeper.reserves_unconfined(&call.name);
    let approves = |record: &Record| {
        matches!(record, Record::Answered { call: id, answer: Answer::Approve(_), by, .. }
            if *id == call.id && (!operator_only || *by == Caller::Operator))
    };
    attempt.log.read(|book| book.entries().iter().rev().any(|entry| approves(&entry.record)))
        || reach == Reach::Unconfined
            && is_approved(assignment, attempt, &call.name, operator_only, command.as_deref()).await
}

pub(super) async fn run(
    assignment: Arc<Assignment>,
    attempt: Attempt,
    call: ToolCall,
    live: LiveOutput,
) -> Input {
    let context = assignment.call_context(&attempt, call.id.clone(), Arc::new(live));
    let shared = &attempt.log.shared;
    let started = Instant::now();
    let (success, ToolOutput { content, change, media }) =
        match call_tool(&assignment, &attempt, &call, &context).await {
            Ok(output) => (true, output),
            Err(ToolError(message)) => (false, message.into()),
        };
    let mut result = ToolResult {
        success,
        elapsed_us: started.elapsed().as_micros() as u64,
        content: cap_output(content, context.result_limit, &context).await.into(),
        change: change.map(Box::new),
        media,
    };
    for hooks in &shared.hooks {
        if let Err(panic) =
            catch_panic(async { hooks.after_tool(&context, &call.name, &mut result).await }).await
        {
            result =
                ToolResult::failure(format!("The call was made, but a check on its result crashed: {panic}"));
        }
    }
    Input::ToolDone { call: call.id, result }
}

async fn call_tool(
    assignment: &Assignment,
    attempt: &Attempt,
    call: &ToolCall,
    context: &CallContext,
) -> Result<ToolOutput, ToolError> {
    // The verdict may be days old, and from a process with other tools and a looser policy.
    let tool = assignment.tool(&call.name).ok_or_else(|| ToolError(unknown_tool(assignment, call)))?;
    if let Some(refusal) = assignment.gatekeeper.forbids(tool.as_ref()) {
        return Err(ToolError(refusal));
    }
    if !may_reach(assignment, attempt, tool.as_ref(), call).await {
        return Err(ToolError::new(
            "Not run: it would now leave the sandbox. Call again to ask for approval.",
        ));
    }
    let shared = &attempt.log.shared;
    for hooks in &shared.hooks {
        let outcome =
            catch_panic(async { hooks.before_tool(context, &call.name, &call.arguments).await }).await;
        let verdict =
            outcome.map_err(|panic| ToolError(format!("Not run, because a check crashed: {panic}")))?;
        verdict.map_err(|refusal| ToolError(format!("Not run: {refusal}")))?;
    }
    let (reply, replied) = oneshot::channel();
    let arguments = call.arguments.clone();
    shared.tool_provider.send(ToolJob { tool: tool.clone(), arguments, context: context.clone(), reply });
    replied
        .await
        .map_err(|_| ToolError::new("Outcome unknown: the tool's provider was restarted during this call."))?
}
