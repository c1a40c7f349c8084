//! Where providers and models depart from their wire, as tables.

mod families;
mod hosts;

pub(crate) use families::{Family, Temperature, Thinking};
pub(crate) use hosts::{Dial, Host};

#[cfg(test)]
mod tests;
