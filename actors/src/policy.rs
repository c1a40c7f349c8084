//! Which calls run, which need a person, and which are refused.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use omni_core::journal::{Access, Verdict};
use omni_core::{Code, Error, Json, Mode, Question, Result, Tool};

/// The operator's rules for tool calls.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// A request may ask for a stricter mode, never for a looser one.
    pub mode: Mode,
    /// Names or globs of the tools whose calls a person must approve.
    pub require_approval: Vec<String>,
    /// Names or globs of the tools whose calls the operator must approve.
    pub require_operator_approval: Vec<String>,
}

pub(crate) struct Gatekeeper {
    pub mode: Mode,
    approval: GlobSet,
    operator_approval: GlobSet,
}

impl Gatekeeper {
    pub(crate) fn new(policy: &Policy) -> Result<Self> {
        Ok(Self {
            mode: policy.mode,
            approval: compile(&policy.require_approval)?,
            operator_approval: compile(&policy.require_operator_approval)?,
        })
    }

    /// The verdict before any standing approval is counted.
    pub(crate) fn judge(&self, tool: &dyn Tool, arguments: &Json, run_mode: Mode) -> Verdict {
        if let Err(error) = tool.validate(arguments) {
            return Verdict::Refuse(error.0);
        }
        if let Some(question) = tool.question(arguments) {
            return Verdict::Ask(question, Access::Read);
        }
        let (name, traits) = (&tool.spec().name, tool.traits());
        let access = match (traits.read_only, traits.repeatable) {
            (true, _) => Access::Read,
            (false, true) => Access::Repeatable,
            (false, false) => Access::Once,
        };
        if let Some(refusal) = self.forbids(tool, run_mode) {
            return Verdict::Refuse(refusal);
        }
        let mode_asks = !traits.read_only && run_mode.min(self.mode) == Mode::Ask;
        let operator_only = self.operator_approval.is_match(name);
        if mode_asks || operator_only || traits.needs_approval || self.approval.is_match(name) {
            return Verdict::Ask(
                Question::Approval { operator_only, command: tool.command(arguments) },
                access,
            );
        }
        Verdict::Run(access)
    }

    /// Why no call of this tool may run, if none may.
    pub(crate) fn forbids(&self, tool: &dyn Tool, run_mode: Mode) -> Option<String> {
        let is_forbidden = !tool.traits().read_only && run_mode.min(self.mode) == Mode::ReadOnly;
        is_forbidden.then(|| format!("This run is read-only, so {} is not allowed.", tool.spec().name))
    }
}

fn compile(patterns: &[String]) -> Result<GlobSet> {
    let invalid =
        |error| Error::new(Code::InvalidSettings, format!("a pattern of tools that need approval: {error}"));
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        set.add(GlobBuilder::new(pattern.trim()).case_insensitive(true).build().map_err(invalid)?);
    }
    set.build().map_err(invalid)
}
