//! A thread that owns a blocking resource and runs jobs on it, in the order in which they were sent.

use std::sync::{Arc, mpsc};
use std::thread;

use omni_core::store::{StoreError, StoreResult};
use tokio::sync::oneshot;

use crate::fault::{Fault, Outcome};

/// A job ends the thread by taking the resource.
type Job<T> = Box<dyn FnOnce(&mut Option<T>) + Send>;

/// The thread also ends once its worker is dropped. Callers await their jobs, which bounds the queue.
pub(crate) struct Worker<T> {
    jobs: mpsc::Sender<Job<T>>,
    place: Arc<str>,
}

impl<T: 'static> Worker<T> {
    /// Opens the resource on a new thread. Errors will name `place`, which is where the data lives.
    pub(crate) async fn start(
        name: &str,
        place: &str,
        open: impl FnOnce() -> Outcome<T> + Send + 'static,
    ) -> StoreResult<Self> {
        let (jobs, queue) = mpsc::channel::<Job<T>>();
        let (reply, opened) = oneshot::channel();
        let worker = Self { jobs, place: place.into() };
        let serve = move || {
            let mut resource = None;
            let _ = reply.send(open().map(|opened| resource = Some(opened)));
            while resource.is_some()
                && let Ok(job) = queue.recv()
            {
                job(&mut resource);
            }
        };
        let spawned = thread::Builder::new().name(name.into()).spawn(serve);
        spawned.map_err(|error| worker.locate(Fault::unavailable(error)))?;
        worker.outcome(opened).await?;
        Ok(worker)
    }

    pub(crate) async fn run<R: Send + 'static>(
        &self,
        job: impl FnOnce(&mut T) -> Outcome<R> + Send + 'static,
    ) -> StoreResult<R> {
        self.send(|resource| resource.as_mut().map(job)).await
    }

    /// Runs a last job, which consumes the resource. Later jobs fail.
    pub(crate) async fn finish(
        &self,
        job: impl FnOnce(T) -> Outcome<()> + Send + 'static,
    ) -> StoreResult<()> {
        self.send(|resource| resource.take().map(job)).await
    }

    async fn send<R: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Option<T>) -> Option<Outcome<R>> + Send + 'static,
    ) -> StoreResult<R> {
        let (reply, result) = oneshot::channel();
        // A job that is never run drops `reply`, and `outcome` reports that.
        let _ = self.jobs.send(Box::new(move |resource| {
            if let Some(outcome) = job(resource) {
                let _ = reply.send(outcome);
            }
        }));
        self.outcome(result).await
    }

    async fn outcome<R>(&self, result: oneshot::Receiver<Outcome<R>>) -> StoreResult<R> {
        let outcome = result.await.unwrap_or_else(|_| Err(Fault::unavailable("it has been closed")));
        outcome.map_err(|fault| self.locate(fault))
    }

    fn locate(&self, fault: Fault) -> StoreError {
        match fault.0 {
            StoreError::Unavailable(cause) => StoreError::Unavailable(format!("{}: {cause}", self.place)),
            StoreError::Damaged(cause) => StoreError::Damaged(format!("{}: {cause}", self.place)),
            refusal => refusal,
        }
    }
}

impl<T> Clone for Worker<T> {
    fn clone(&self) -> Self {
        Self { jobs: self.jobs.clone(), place: self.place.clone() }
    }
}
