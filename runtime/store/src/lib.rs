//! Journal stores for Omni Agent: implementations of [`omni_core::Store`]. `docs/stores.md` compares them.

mod admission;
#[cfg(test)]
mod child;
mod chunk;
#[cfg(any(test, feature = "conformance"))]
pub mod conformance;
mod embedded;
mod fault;
mod folder;
mod sqlite;
mod worker;

pub use sqlite::SqliteStore;
