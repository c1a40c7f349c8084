//! Models behind HTTP APIs, by name.

pub use omni_config::Endpoint;
use omni_core::{Code, Error, Result};
pub use omni_models::Provider;

/// The model named `provider/model`, with its key and other settings from the process's environment.
/// No file is read. For full control, fill in an [`Endpoint`] and call [`Provider::new`].
pub fn model(name: &str) -> Result<Provider> {
    let endpoint = Endpoint::from_variables(name, std::env::vars_os());
    Provider::new(endpoint.map_err(|error| Error::new(Code::InvalidSettings, error.to_string()))?)
}
