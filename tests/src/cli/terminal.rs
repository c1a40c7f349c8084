//! The binary on a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Stdio;

use nix::pty::{Winsize, openpty};
use tokio::process::{Child, Command};
use tokio::sync::watch;

use crate::harness::{Home, soon};

pub(super) const CTRL_C: &str = "\x03";
pub(super) const CTRL_D: &str = "\x04";
/// The line editor turns bracketed paste on once it has the terminal.
const READING: &str = "\x1b[?2004h";

pub(super) struct Terminal {
    pub child: Child,
    keyboard: File,
    written: watch::Receiver<Vec<u8>>,
    /// How much of what was written has been matched.
    seen: usize,
}

impl Terminal {
    pub(super) fn open(home: &Home, arguments: &[&str]) -> Self {
        Self::with(home.command(arguments), |_| {})
    }

    /// `redirect` may take stdin and stdout off the terminal.
    pub(super) fn with(mut command: Command, redirect: impl FnOnce(&mut Command)) -> Self {
        let pty = openpty(&Winsize { ws_row: 40, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
        // Unlike the originals, copies are not inherited by other tests' processes.
        let (keyboard, device) =
            (File::from(pty.master.try_clone().unwrap()), pty.slave.try_clone().unwrap());
        drop(pty);
        let stream = || Stdio::from(device.try_clone().unwrap());
        redirect(command.env("TERM", "xterm").stdin(stream()).stdout(stream()).stderr(stream()));
        #[allow(unsafe_code, reason = "only the child can make a terminal its own")]
        // SAFETY: between fork and exec, this makes two system calls and allocates nothing.
        unsafe {
            command.pre_exec(move || {
                rustix::process::setsid()?;
                Ok(rustix::process::ioctl_tiocsctty(&device)?)
            });
        }
        let (writer, written) = watch::channel(Vec::new());
        let mut screen = keyboard.try_clone().unwrap();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = screen.read(&mut buffer) {
                writer.send_modify(|written| written.extend(&buffer[..length]));
            }
        });
        Self { child: command.spawn().expect("the binary is built"), keyboard, written, seen: 0 }
    }

    /// Waits for `text` to appear after what was last waited for.
    pub(super) async fn sees(&mut self, text: &str) {
        let seen = self.seen;
        let find =
            |written: &Vec<u8>| written[seen..].windows(text.len()).position(|at| at == text.as_bytes());
        let wait = self.written.wait_for(|written| find(written).is_some());
        let found = tokio::time::timeout(std::time::Duration::from_secs(60), wait).await;
        let position = found.ok().and_then(|written| find(&*written.ok()?));
        self.seen += position.unwrap_or_else(|| panic!("no {text:?} after byte {seen} of {:?}", self.all()))
            + text.len();
    }

    pub(super) fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Waits for the line editor to show `prompt`, and then presses `keys`.
    pub(super) async fn at(&mut self, prompt: &str, keys: &str) {
        self.sees(READING).await;
        self.sees(prompt).await;
        self.press(keys);
    }

    /// Sends a line at the chat's prompt.
    pub(super) async fn says(&mut self, line: &str) {
        self.at("> ", &format!("{line}\r")).await;
    }

    pub(super) async fn leaves(&mut self) {
        self.at("> ", CTRL_D).await;
        assert_eq!(self.exit_code().await, Some(0));
    }

    pub(super) async fn exit_code(&mut self) -> Option<i32> {
        soon(self.child.wait()).await.unwrap().code()
    }

    pub(super) fn all(&self) -> String {
        String::from_utf8_lossy(&self.written.borrow()).into_owned()
    }
}
