//! Typed settings for Omni Agent, and the data behind their defaults.
