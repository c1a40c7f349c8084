//! A running command: its output, its time limit and its end.

use std::io::{self, PipeWriter};
use std::pin::Pin;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::sync::oneshot;
use tokio::time::{Instant, Sleep, sleep, timeout};

/// How long what the shell leaves behind, such as a `tee`, has to finish its output.
const GRACE: Duration = Duration::from_millis(200);
/// How long to wait for killed processes to go, and then for their last output.
const KILL_WAIT: Duration = Duration::from_secs(2);
const CHUNK_BYTES: usize = 64 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The shell exited. Death by a signal gives 128 plus its number.
    Exited(u8),
    /// Something killed the shell together with the process that would have reported its exit code.
    Killed,
    TimedOut,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Event<'a> {
    /// Bytes as they arrived, which may end inside a character.
    Output(Stream, &'a [u8]),
    Ended(Ending),
}

/// Dropping it ends the command. The pipe tells the supervisor, and the channel the thread that reaps it.
type Lifeline = (PipeWriter, oneshot::Sender<()>);

/// Our ends of the pipes to a supervisor.
pub(crate) struct Pipes {
    pub lifeline: Lifeline,
    pub stdout: Receiver,
    pub stderr: Receiver,
    pub status: Receiver,
}

/// A running command. When it ends or is dropped, all that it started is killed.
pub struct Process {
    lifeline: Option<Lifeline>,
    stdout: Option<Receiver>,
    stderr: Option<Receiver>,
    status: Receiver,
    /// Resolves when the supervisor has exited.
    gone: oneshot::Receiver<()>,
    ending: Option<Ending>,
    /// Ends the present phase: running, the grace after the shell's exit, or the drain after the kill.
    deadline: Pin<Box<Sleep>>,
    buffer: Vec<u8>,
}

impl Process {
    pub(crate) fn new(pipes: Pipes, gone: oneshot::Receiver<()>, limit: Duration) -> Self {
        Self {
            lifeline: Some(pipes.lifeline),
            stdout: Some(pipes.stdout),
            stderr: Some(pipes.stderr),
            status: pipes.status,
            gone,
            ending: None,
            deadline: Box::pin(sleep(limit)),
            buffer: Vec::with_capacity(CHUNK_BYTES),
        }
    }

    /// The next output, or the ending once there is no more. The time limit holds only while this is called.
    pub async fn next_event(&mut self) -> io::Result<Event<'_>> {
        let mut code = [0; 4];
        loop {
            if let (Some(ending), None, None) = (self.ending, &self.stdout, &self.stderr) {
                self.lifeline = None;
                return Ok(Event::Ended(ending));
            }
            let stream = tokio::select! {
                length = self.status.read(&mut code), if self.ending.is_none() => {
                    let code = str::from_utf8(&code[..length?]).ok().and_then(|code| code.trim().parse().ok());
                    self.ending = Some(code.map_or(Ending::Killed, Ending::Exited));
                    self.deadline.as_mut().reset(Instant::now() + GRACE);
                    continue;
                }
                () = &mut self.deadline => {
                    self.expire().await;
                    continue;
                }
                Some(ready) = readable(&self.stdout) => ready.map(|()| Stream::Stdout)?,
                Some(ready) = readable(&self.stderr) => ready.map(|()| Stream::Stderr)?,
            };
            if self.read(stream)? {
                // Waiting for readiness never yields by itself, so a flood would hold the thread.
                tokio::task::coop::consume_budget().await;
                return Ok(Event::Output(stream, &self.buffer));
            }
        }
    }

    /// Fills the buffer, and tells whether it got anything.
    fn read(&mut self, stream: Stream) -> io::Result<bool> {
        let pipe = match stream {
            Stream::Stdout => &mut self.stdout,
            Stream::Stderr => &mut self.stderr,
        };
        self.buffer.clear();
        match pipe.as_ref().map(|pipe| pipe.try_read_buf(&mut self.buffer)) {
            Some(Ok(0)) => *pipe = None,
            Some(Err(error)) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
            _ => {}
        }
        Ok(!self.buffer.is_empty())
    }

    async fn expire(&mut self) {
        self.ending.get_or_insert(Ending::TimedOut);
        if self.lifeline.take().is_some() {
            let _ = timeout(KILL_WAIT, &mut self.gone).await;
            self.deadline.as_mut().reset(Instant::now() + KILL_WAIT);
        } else {
            // Something that we cannot kill holds the pipes.
            (self.stdout, self.stderr) = (None, None);
        }
    }
}

async fn readable(pipe: &Option<Receiver>) -> Option<io::Result<()>> {
    Some(pipe.as_ref()?.readable().await)
}
