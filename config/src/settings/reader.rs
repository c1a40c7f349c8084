//! Turning layers of text into typed settings, while collecting every problem.

use std::collections::{BTreeMap, BTreeSet};

use super::family::Family;
use super::kinds::Kind;
use crate::error::{Error, MAX_PROBLEMS, Problem};
use crate::read::{Entry, Layer};
use crate::wording::Disclosure;

/// A setting as the manual describes it.
#[derive(Clone, Debug)]
pub struct Declaration {
    pub name: &'static str,
    /// Empty if the setting is unset by default.
    pub default: &'static str,
    pub allowed: String,
    pub help: &'static str,
    pub(crate) disclosure: Disclosure,
}

/// Declares a struct of settings. Each one gives its help, name, field, kind and default.
macro_rules! settings {
    (
        $(#[$attribute:meta])*
        $group_visibility:vis $group:ident { $($(#[$given_attribute:meta])* $visibility:vis $given:ident: $given_type:ty,)* }
        $($(#[doc = $help:literal])+ $name:ident => $field:ident: $type:ty = $kind:expr, $default:literal;)*
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Debug)]
        #[non_exhaustive]
        $group_visibility struct $group {
            $($(#[$given_attribute])* $visibility $given: $given_type,)*
            $($(#[doc = $help])+ pub $field: $type,)*
        }

        impl $group {
            pub(crate) const NAMES: &[&str] = &[$(stringify!($name)),*];

            pub(crate) fn declared() -> Vec<Declaration> {
                vec![$({
                    let kind: Kind<$type> = $kind;
                    Declaration {
                        name: stringify!($name),
                        default: $default,
                        allowed: kind.allowed,
                        help: concat!($($help),+).trim(),
                        disclosure: kind.disclosure,
                    }
                }),*]
            }

            fn read_fields(reader: &mut Reader, $($given: $given_type),*) -> Option<Self> {
                Some(Self { $($given,)* $($field: reader.value(stringify!($name), &$kind, $default)?,)* })
            }
        }
    };
}
pub(super) use settings;

pub(super) struct Reader<'a> {
    /// The one that wins comes first.
    layers: &'a [&'a Layer],
    /// What stands before every name, while a member of a family is read.
    scope: String,
    problems: Vec<Problem>,
}

impl<'a> Reader<'a> {
    /// Gives what `read` makes only if there was no problem on the way.
    pub(super) fn run<T>(
        layers: &'a [&'a Layer],
        read: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Result<T, Error> {
        let problems = layers.iter().flat_map(|layer| layer.problems.iter().cloned()).collect();
        let mut reader = Self { layers, scope: String::new(), problems };
        let value = read(&mut reader);
        value.filter(|_| reader.problems.is_empty()).ok_or(Error::Invalid(reader.problems))
    }

    pub(super) fn entry(&self, name: &str) -> Option<&'a Entry> {
        let name = [&self.scope, name].concat();
        self.layers.iter().find_map(|layer| layer.entries.get(&*name))
    }

    pub(super) fn entry_without_flags(&self, name: &str) -> Option<&'a Entry> {
        self.layers.iter().filter(|layer| !layer.is_flags).find_map(|layer| layer.entries.get(name))
    }

    /// Reads each member of the family that any layer has a setting for.
    pub(super) fn members<T>(
        &mut self,
        family: &Family,
        read: impl Fn(&mut Self) -> Option<T>,
    ) -> Option<BTreeMap<String, T>> {
        let names = self.layers.iter().flat_map(|layer| layer.entries.keys());
        let members: BTreeSet<_> = names.filter_map(|name| Some(family.split(name)?.0)).collect();
        let tables = members.into_iter().map(|member| {
            self.scope = format!("{}{member}_", family.prefix);
            Some((member.to_owned(), read(self)?))
        });
        let tables = tables.collect();
        self.scope.clear();
        tables
    }

    /// After a bad value the default stands in, so that reading goes on and finds the other problems.
    pub(super) fn value<T>(&mut self, name: &str, kind: &Kind<T>, default: &str) -> Option<T> {
        if let Some(entry) = self.entry(name) {
            if let Some(value) = (kind.parse)(&entry.value) {
                return Some(value);
            }
            let found = match kind.disclosure.show(&entry.value) {
                Some(shown) => format!("is `{shown}`, but must be"),
                None => "must be".to_owned(),
            };
            self.reject(name, &format!("{found} {}", kind.allowed));
        }
        (kind.parse)(default)
    }

    /// Reports the setting if it is set without the one that it needs.
    pub(super) fn require(&mut self, name: &str, needed: &str) {
        if self.entry(needed).is_none() {
            self.reject(name, &format!("needs {}{needed} to be set too", self.scope));
        }
    }

    /// Reports a problem at the place where the setting is set, if it is.
    pub(super) fn reject(&mut self, name: &str, fault: &str) {
        if let Some(entry) = self.entry(name).filter(|_| self.problems.len() < MAX_PROBLEMS) {
            let message = format!("{}{name} {fault}", self.scope);
            self.problems.push(Problem { origin: entry.origin.clone(), message });
        }
    }
}
