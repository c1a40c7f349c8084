//! Work that a dropped connection must not cut short.

use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::runtime::Handle;

/// Runs `work` in place. Only if the caller goes away first does the rest of it get a task.
pub(super) fn uninterrupted<F>(work: F) -> impl Future<Output = F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    Uninterrupted(Some(Box::pin(work)))
}

struct Uninterrupted<F: Future<Output: Send> + Send + 'static>(Option<Pin<Box<F>>>);

impl<F: Future<Output: Send> + Send + 'static> Future for Uninterrupted<F> {
    type Output = F::Output;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        // It is put back only while pending, so work that has ended or panicked is never continued.
        let Some(mut work) = self.0.take() else { return Poll::Pending };
        let progress = work.as_mut().poll(context);
        self.0 = progress.is_pending().then_some(work);
        progress
    }
}

impl<F: Future<Output: Send> + Send + 'static> Drop for Uninterrupted<F> {
    fn drop(&mut self) {
        if let Some(work) = self.0.take()
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(work);
        }
    }
}
