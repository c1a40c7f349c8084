//! Journal stores for Omni Agent.
