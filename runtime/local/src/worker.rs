//! Threads for slow work, which must stay off the async runtime and stop when nobody waits for it.

use std::sync::mpsc;
use std::thread;

use omni_core::{Code, Deltas, Error, ModelRequest, Reply, Result};
use tokio::sync::{mpsc::unbounded_channel, oneshot};

use crate::engine::Engine;

/// Tells a piece of work whether its caller has gone.
#[derive(Clone, Copy)]
pub(crate) struct Abandoned<'a>(pub &'a dyn Fn() -> bool);

impl Abandoned<'_> {
    /// Fails if so. Nobody is left to see that error; it only unwinds the work.
    pub(crate) fn check(self) -> candle_core::Result<()> {
        if (self.0)() {
            candle_core::bail!("the work was abandoned");
        }
        Ok(())
    }
}

fn spawn(work: impl FnOnce() + Send + 'static) -> Result<()> {
    match thread::Builder::new().name("omni-local".into()).spawn(work) {
        Ok(_) => Ok(()),
        Err(e) => Err(Error::new(Code::Internal, format!("Cannot start a thread for the local model: {e}."))),
    }
}

fn crashed<E>(_: E) -> Error {
    Error::new(Code::Internal, "The local model's thread has crashed. Restart the program.")
}

/// Runs `work` on a new thread. Unlike a blocking task, that never holds up the runtime's shutdown.
pub(crate) async fn run<T: Send + 'static>(
    work: impl FnOnce(Abandoned) -> Result<T> + Send + 'static,
) -> Result<T> {
    let (done, result) = oneshot::channel();
    spawn(move || {
        let result = work(Abandoned(&|| done.is_closed()));
        let _ = done.send(result);
    })?;
    result.await.map_err(crashed)?
}

type Job = Box<dyn FnOnce(&mut Engine) + Send>;

/// The thread that owns the loaded model and serves requests in order. It ends when this is dropped.
pub(crate) struct Worker {
    /// Holds one job for each caller, so the limit on runs bounds it.
    jobs: mpsc::Sender<Job>,
}

impl Worker {
    pub(crate) fn start(mut engine: Engine) -> Result<Self> {
        let (jobs, queue) = mpsc::channel::<Job>();
        spawn(move || queue.into_iter().for_each(|job| job(&mut engine)))?;
        Ok(Self { jobs })
    }

    pub(crate) async fn reply(&self, request: ModelRequest, deltas: &dyn Deltas) -> Result<Reply> {
        let (done, result) = oneshot::channel();
        // The length of a reply bounds this channel.
        let (sender, mut texts) = unbounded_channel();
        let job = move |engine: &mut Engine| {
            let emit = |text: &str| drop(sender.send(text.to_owned()));
            let reply = engine.reply(&request, &emit, Abandoned(&|| done.is_closed()));
            let _ = done.send(reply);
        };
        self.jobs.send(Box::new(job)).map_err(crashed)?;
        while let Some(text) = texts.recv().await {
            deltas.text(&text);
        }
        result.await.map_err(crashed)?
    }
}
