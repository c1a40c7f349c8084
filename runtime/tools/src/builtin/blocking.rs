//! Work on the blocking pool that stops when its future is dropped.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};

use omni_core::ToolError;
use tokio::task::JoinHandle;

/// Tells work that nobody waits for it any more.
#[derive(Clone, Default)]
pub(super) struct Stop(Arc<AtomicBool>);

impl Stop {
    pub(super) fn check(&self) -> io::Result<()> {
        if self.0.load(Ordering::Relaxed) { Err(io::Error::other("the call was cancelled")) } else { Ok(()) }
    }
}

pub(super) struct Task<T> {
    work: JoinHandle<Result<T, ToolError>>,
    stop: Stop,
}

pub(super) fn spawn<T: Send + 'static>(
    work: impl FnOnce(&Stop) -> Result<T, ToolError> + Send + 'static,
) -> Task<T> {
    let stop = Stop::default();
    let seen = stop.clone();
    let work = tokio::task::spawn_blocking(move || {
        seen.check()?;
        work(&seen)
    });
    Task { work, stop }
}

impl<T> Future for Task<T> {
    type Output = Result<T, ToolError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.work).poll(context).map(|joined| joined?)
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.stop.0.store(true, Ordering::Relaxed);
    }
}
