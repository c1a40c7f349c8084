//! Runs the commands of Omni Agent in confinement.
