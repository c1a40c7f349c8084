//! `omni serve`.

use omni_config::Purpose;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

use super::args::ServeArgs;
use super::backend::Backend;
use super::exit::{Exit, Failure, Outcome};
use super::{screen, setup};

/// What Linux allows by default, and then what macOS does.
const OPEN_FILES: [u64; 2] = [1 << 20, 10_240];

pub(super) async fn serve(args: ServeArgs) -> Outcome<Exit> {
    let settings = setup::settings(&setup::sources(Purpose::Serve)?, args.flags())?;
    let backend = Backend::choose(&settings, None)?;
    raise_open_files_limit();
    let workspace = &settings.agent_workspace_dir;
    std::fs::create_dir_all(workspace)
        .map_err(Failure::io(format_args!("create AGENT_WORKSPACE_DIR, {}", workspace.display())))?;
    settings.record_workspace(workspace)?;
    let builder = setup::with_agent(&settings, &backend).workspace(workspace);
    let stop = stop_signal().map_err(Failure::io("listen for signals"))?;
    let system = setup::start(builder, &settings).await?;
    let listening = |address| {
        screen::say(format_args!("Listening on http://{address}"));
        tokio::spawn(async move { backend.prepare().await.map_err(Failure::report) });
    };
    omni::serve(system, &settings, listening, stop).await?;
    Ok(Exit::Success)
}

/// Each connection takes a file, and the usual soft limit is 1,024 or less.
fn raise_open_files_limit() {
    let Rlimit { current: Some(current), maximum } = getrlimit(Resource::Nofile) else { return };
    for wanted in OPEN_FILES.map(|wanted| wanted.min(maximum.unwrap_or(u64::MAX))) {
        if wanted <= current || setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }).is_ok()
        {
            return;
        }
    }
}

/// Ends at the first SIGTERM or Ctrl-C. The second ends the process, which the journal survives.
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let (stop, stopped) = oneshot::channel();
    tokio::spawn(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        screen::say("Stopping once the live runs have ended. Signal again to stop at once.");
        let _ = stop.send(());
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        std::process::exit(Exit::Cancelled as i32);
    });
    Ok(async { stopped.await.unwrap_or_default() })
}
