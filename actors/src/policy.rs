//! Which calls run, which need a person, and which are refused.

use std::sync::Arc;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use omni_core::journal::{Access, Approvals, Verdict};
use omni_core::{Code, Error, Json, Mode, Question, Reach, Result, RunSpec, Tool};

/// The operator's rules for tool calls.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// A request may ask for a stricter mode, never for a looser one.
    pub mode: Mode,
    /// Names or globs of the tools whose calls a person must approve.
    pub require_approval: Vec<String>,
    /// Names or globs of the tools whose calls the operator must approve. A call that would leave its
    /// sandbox also goes by `NAME:unconfined`.
    pub require_operator_approval: Vec<String>,
}

pub(crate) struct Gatekeeper {
    pub mode: Mode,
    pub approvals: Approvals,
    approval: GlobSet,
    operator_approval: GlobSet,
}

impl Gatekeeper {
    pub(crate) fn new(policy: Policy) -> Result<Arc<Self>> {
        Self::of(
            policy.mode,
            Approvals { anyone: policy.require_approval, operator: policy.require_operator_approval },
        )
    }

    fn of(mode: Mode, approvals: Approvals) -> Result<Arc<Self>> {
        let (approval, operator_approval) = (compile(&approvals.anyone)?, compile(&approvals.operator)?);
        Ok(Arc::new(Self { mode, approvals, approval, operator_approval }))
    }

    /// The stricter of this process's rules and those that the run was accepted under.
    pub(crate) fn for_run(self: &Arc<Self>, spec: &RunSpec) -> Arc<Self> {
        if spec.mode >= self.mode && spec.approvals == self.approvals {
            return self.clone();
        }
        let anyone = [&*self.approvals.anyone, &spec.approvals.anyone].concat();
        let operator = [&*self.approvals.operator, &spec.approvals.operator].concat();
        Self::of(spec.mode.min(self.mode), Approvals { anyone, operator }).unwrap_or_else(|_| {
            let (approvals, approval, operator_approval) = Default::default();
            Arc::new(Self { mode: Mode::ReadOnly, approvals, approval, operator_approval })
        })
    }

    pub(crate) fn reserves(&self, tool: &str) -> bool {
        self.operator_approval.is_match(tool)
    }

    pub(crate) fn reserves_unconfined(&self, tool: &str) -> bool {
        self.reserves(&format!("{tool}:unconfined"))
    }

    /// The verdict before any standing approval is counted.
    pub(crate) fn judge(&self, tool: &dyn Tool, arguments: &Json) -> Verdict {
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
        if let Some(refusal) = self.forbids(tool) {
            return Verdict::Refuse(refusal);
        }
        let mode_asks = !traits.read_only && self.mode == Mode::Ask;
        let reach = tool.reach(arguments);
        let leaves = reach != Reach::Usual;
        let operator_only = self.reserves(name) || leaves && self.reserves_unconfined(name);
        let asks = if let Reach::Asked(what) = reach { Some(what) } else { None };
        if mode_asks || leaves || operator_only || traits.needs_approval || self.approval.is_match(name) {
            return Verdict::Ask(
                Question::Approval { operator_only, command: tool.command(arguments), asks },
                access,
            );
        }
        Verdict::Run(access)
    }

    /// Why no call of this tool may run, if none may.
    pub(crate) fn forbids(&self, tool: &dyn Tool) -> Option<String> {
        let is_forbidden = !tool.traits().read_only && self.mode == Mode::ReadOnly;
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
