//! The Omni Agent server and command line.
