//! Gives up on a model that has stopped making progress.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::Poll;
use std::time::Duration;

use tokio::time::{Instant, Sleep};

use crate::fault::Fault;

/// One timer serves a whole reply. Progress only notes the time; the timer is moved when it fires.
pub(crate) struct Stall<'a> {
    timer: Pin<&'a mut Sleep>,
    timeout: Duration,
    last_progress: Option<Instant>,
}

impl<'a> Stall<'a> {
    /// `timer` must have just been set to `timeout`.
    pub(crate) fn new(timer: Pin<&'a mut Sleep>, timeout: Duration) -> Self {
        Self { timer, timeout, last_progress: None }
    }

    pub(crate) fn progress(&mut self) {
        self.last_progress = Some(Instant::now());
    }

    /// Replaces the deadline with one at most `wait` from now.
    pub(crate) fn end_within(&mut self, wait: Duration) {
        self.last_progress = None;
        self.timer.as_mut().reset(Instant::now() + wait.min(self.timeout));
    }

    /// Waits for `work`, unless the deadline comes first.
    pub(crate) async fn watch<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Fault> {
        let mut work = pin!(work);
        poll_fn(|context| {
            if let Poll::Ready(output) = work.as_mut().poll(context) {
                return Poll::Ready(Ok(output));
            }
            while self.timer.as_mut().poll(context).is_ready() {
                match self.last_progress.take().and_then(|at| at.checked_add(self.timeout)) {
                    Some(deadline) => self.timer.as_mut().reset(deadline),
                    None => return Poll::Ready(Err(Fault::Stalled(self.timeout))),
                }
            }
            Poll::Pending
        })
        .await
    }
}
