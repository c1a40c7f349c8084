//! Model provider wires for Omni Agent.
