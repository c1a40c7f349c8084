//! End-to-end tests of Omni Agent.
