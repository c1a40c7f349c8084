//! Turning layers of text into typed settings, while collecting every problem.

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
        $group:ident { $($(#[$given_attribute:meta])* $visibility:vis $given:ident: $given_type:ty,)* }
        $($(#[doc = $help:literal])+ $name:ident => $field:ident: $type:ty = $kind:expr, $default:literal;)*
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Debug)]
        #[non_exhaustive]
        pub struct $group {
            $($(#[$given_attribute])* $visibility $given: $given_type,)*
            $($(#[doc = $help])+ pub $field: $type,)*
        }

        impl $group {
            const NAMES: &[&str] = &[$(stringify!($name)),*];

            fn declared() -> Vec<Declaration> {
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
    problems: Vec<Problem>,
}

impl<'a> Reader<'a> {
    /// Gives what `read` makes only if there was no problem on the way.
    pub(super) fn run<T>(
        layers: &'a [&'a Layer],
        read: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Result<T, Error> {
        let problems = layers.iter().flat_map(|layer| layer.problems.iter().cloned()).collect();
        let mut reader = Self { layers, problems };
        let value = read(&mut reader);
        value.filter(|_| reader.problems.is_empty()).ok_or(Error::Invalid(reader.problems))
    }

    pub(super) fn entry(&self, name: &str) -> Option<&'a Entry> {
        self.layers.iter().find_map(|layer| layer.entries.get(name))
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
            self.reject(name, &format!("needs {needed} to be set too"));
        }
    }

    /// Reports a problem at the place where the setting is set, if it is.
    pub(super) fn reject(&mut self, name: &str, fault: &str) {
        let problem =
            |entry: &Entry| Problem { origin: entry.origin.clone(), message: format!("{name} {fault}") };
        if self.problems.len() < MAX_PROBLEMS {
            self.problems.extend(self.entry(name).map(problem));
        }
    }
}
