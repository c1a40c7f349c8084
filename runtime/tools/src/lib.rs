//! The built-in tools of Omni Agent.
