//! The tools of Omni Agent: typed tools made from functions, the cap on output, media, and the built-in tools.

#[cfg(feature = "builtin")]
mod builtin;
pub mod media;
mod output;
mod schema;
#[cfg(test)]
mod tests;
mod typed;

#[cfg(feature = "builtin")]
pub use builtin::{Grants, SandboxOptions, ToolOptions, builtin, workspace_prompt};
pub use output::{cap_output, copy_outputs};
pub use typed::{TypedTool, tool};
