//! An actor-based runtime for LLM agents whose runs survive crashes.
