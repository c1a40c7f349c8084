//! The file tools and bash.

use std::path::PathBuf;
use std::sync::Arc;

use omni_core::Tool;

/// Settings of the built-in tools.
#[derive(Clone, Debug, Default)]
pub struct ToolOptions {
    /// Our own data. File tools neither read nor write it, even inside the workspace.
    pub protected: Vec<PathBuf>,
}

/// The built-in tools, always in the same order.
pub fn builtin(_options: &ToolOptions) -> Vec<Arc<dyn Tool>> {
    Vec::new()
}
