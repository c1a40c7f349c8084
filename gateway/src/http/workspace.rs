//! The folder that a request's run works in.

use std::fs;
use std::path::{Component, Path, PathBuf};

use omni_agent::{Caller, Code, Request, System, UserId, fingerprint};

use super::ApiOptions;
use super::error::{ApiError, Result, forbidden, invalid};

const MAX_PATH_BYTES: usize = 1024;
/// How much of a user's name shows in the name of their folder.
const NAME_CHARS: usize = 32;

/// The folder `named` inside the caller's root, or that root. `None` leaves it to the system.
pub(super) async fn choose(
    options: &ApiOptions,
    system: &System,
    request: &Request,
    named: Option<String>,
) -> Result<Option<PathBuf>> {
    let Some(workspace) = &options.workspace else {
        return named.map_or(Ok(None), |_| Err(invalid("this server takes no workspace_dir; leave it out")));
    };
    let root = match tenant(options, system, request).await? {
        Some(user) => workspace.join("users").join(folder_name(&user)),
        None if named.is_none() => return Ok(None),
        None => workspace.clone(),
    };
    let folder = tokio::task::spawn_blocking(move || prepare(&root, &named.unwrap_or_default())).await;
    folder.map_err(|error| ApiError::new(Code::Internal, error.to_string()))?.map(Some)
}

/// The user whose own root the run is confined to.
async fn tenant(options: &ApiOptions, system: &System, request: &Request) -> Result<Option<UserId>> {
    if options.user_keys.is_empty() {
        return Ok(None);
    }
    if let Caller::User(user) = system.caller() {
        return Ok(Some(user.clone()));
    }
    let mut owner = request.user.clone().unwrap_or_default();
    if let Some(session) = &request.session {
        match system.session(session).await {
            Ok(session) => owner = session.user,
            Err(error) if error.code == Code::NotFound => {}
            Err(error) => return Err(error.into()),
        }
    }
    // The default user's sessions are the operator's own, unless that user has a key and so can steer them.
    let has_key = options.user_keys.iter().any(|pair| pair.user == owner.as_str());
    Ok((has_key || owner != UserId::default()).then_some(owner))
}

/// Readable, and distinct for distinct users even where file names ignore case.
fn folder_name(user: &UserId) -> String {
    let letters = user.as_str().chars().filter(char::is_ascii_alphanumeric).take(NAME_CHARS);
    format!("{}_{}", letters.collect::<String>(), fingerprint(user.as_str()))
}

/// Creates the folder if need be, and returns its real path.
fn prepare(root: &Path, named: &str) -> Result<PathBuf> {
    if named.len() > MAX_PATH_BYTES {
        return Err(invalid(format!("workspace_dir is longer than {MAX_PATH_BYTES} bytes")));
    }
    let root = fs::create_dir_all(root).and_then(|()| root.canonicalize()).map_err(|error| {
        ApiError::new(
            Code::Internal,
            format!("the workspace cannot be used: {error}; check AGENT_WORKSPACE_DIR"),
        )
    })?;
    let named: PathBuf = Path::new(named).components().filter(|part| *part != Component::CurDir).collect();
    // Clients know the root by its default name, `./workspace`, wherever it really is.
    let path = root.join(named.strip_prefix("workspace").unwrap_or(&named));

    let real_if_inside = || {
        let real = path.ancestors().find_map(|existing| existing.canonicalize().ok());
        let climbs = named.components().any(|part| part == Component::ParentDir);
        real.filter(|real| real.starts_with(&root) && !climbs).ok_or_else(|| {
            forbidden("workspace_dir must lie inside your workspace, also through links, and hold no `..`")
        })
    };
    real_if_inside()?;
    fs::create_dir_all(&path)
        .map_err(|error| invalid(format!("workspace_dir cannot be a folder: {error}")))?;
    real_if_inside()
}
