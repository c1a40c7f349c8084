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
#[cfg(any(test, feature = "sled"))]
mod sled;
mod sqlite;
mod worker;

#[cfg(any(test, feature = "sled"))]
pub use self::sled::SledStore;
pub use self::sqlite::SqliteStore;
