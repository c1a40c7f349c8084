//! The file tools and bash.

mod bash;
mod blocking;
mod capture;
mod change;
mod edit;
mod grep;
mod linkless;
mod list;
mod project;
mod read;
#[cfg(test)]
mod tests;
mod walk;
mod workspace;

use std::path::PathBuf;
use std::sync::Arc;

use omni_core::{CallContext, Tool, ToolError, ToolOutput};
pub use omni_sandbox::Grants;
use omni_sandbox::names;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::tool;
pub use bash::SandboxOptions;
use blocking::Stop;
pub use project::workspace_prompt;
use workspace::{Protected, Scope};

/// Settings of the built-in tools.
#[derive(Clone, Debug, Default)]
pub struct ToolOptions {
    /// Our own data. Neither file tools nor confined commands use it, even inside the workspace.
    pub protected: Vec<PathBuf>,
    pub sandbox: SandboxOptions,
}

/// `read_file`, `write_file`, `edit_file`, `ls`, `glob`, `grep` and `bash`, in that order.
pub fn builtin(options: &ToolOptions) -> Vec<Arc<dyn Tool>> {
    let protected = Protected::new(options);
    let for_reads = protected.clone();
    let read =
        move |args, call: CallContext| read::run(args, call.result_limit, Scope::new(call, &for_reads));
    vec![
        Arc::new(tool("read_file", read::DESCRIPTION, read).read_only()),
        Arc::new(tool("write_file", change::DESCRIPTION, on_pool(&protected, change::write_file))),
        Arc::new(tool("edit_file", edit::DESCRIPTION, on_pool(&protected, edit::run))),
        Arc::new(tool("ls", list::LS, on_pool(&protected, list::ls)).read_only()),
        Arc::new(tool("glob", list::GLOB, on_pool(&protected, list::glob)).read_only()),
        Arc::new(tool("grep", grep::DESCRIPTION, on_pool(&protected, grep::run)).read_only()),
        Arc::new(bash::new(options, protected)),
    ]
}

/// Makes a tool's function of one that blocks.
fn on_pool<A, O>(
    protected: &Protected,
    work: fn(A, &Scope, &Stop) -> Result<O, ToolError>,
) -> impl Fn(A, CallContext) -> blocking::Task<O> + use<A, O>
where
    A: DeserializeOwned + JsonSchema + Send + 'static,
    O: Into<ToolOutput> + Send + 'static,
{
    let protected = protected.clone();
    move |args, call| {
        let scope = Scope::new(call, &protected);
        blocking::spawn(move |stop| work(args, &scope, stop))
    }
}

/// The default of a `path` argument.
fn here() -> String {
    ".".into()
}
