//! Each scenario runs in a host, a second run of this binary, so that it can have another user and
//! environment, and be killed. Commands hold a FIFO open, whose end of file proves that all are dead.

use std::fs::{self, File, Permissions};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use tempfile::TempDir;

use crate::supervisor::Mechanism;
use crate::{Command, Ending, Event, MAX_SCRIPT_BYTES, Process, StartError, Stream};

const KEY: &str = "key-of-the-test-host";
const NOBODY: u32 = 65534;
const PATIENCE: Duration = Duration::from_secs(60);
const MECHANISMS: &[&str] = if cfg!(target_os = "linux") { &["best", "reaper", "tree"] } else { &["best"] };

/// What a host is told to do.
#[derive(Clone, Copy, Debug)]
struct Setup {
    mechanism: &'static str,
    user: Option<u32>,
}

/// Every mechanism, as this user and, if that is root, as an ordinary one.
fn setups() -> impl Iterator<Item = Setup> {
    let other = (cfg!(target_os = "linux") && rustix::process::geteuid().is_root()).then_some(Some(NOBODY));
    let users = [None].into_iter().chain(other);
    users.flat_map(|user| MECHANISMS.iter().map(move |&mechanism| Setup { mechanism, user }))
}

impl Setup {
    fn is_linux_only(&self) -> bool {
        cfg!(target_os = "linux") && self.mechanism != "tree"
    }

    fn program(&self, program: impl AsRef<Path>) -> std::process::Command {
        let mut command = std::process::Command::new(program.as_ref());
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }

    /// Starts descendants that try to stay behind, and prints `ready` once all of them run.
    fn family(&self) -> String {
        let mut script = String::from("exec 9>held; mkfifo up; exec 8<>up\n");
        let mut starts = vec!["bash -c \"$s\" &", "(bash -c \"$s\" &)", "(set -m; bash -c \"$s\" & wait) &"];
        if self.is_linux_only() {
            starts
                .extend(["(setsid bash -c \"$s\" &)", "(setsid bash -c \"($s) & wait\" >/dev/null 2>&1 &)"]);
        }
        script += "s='trap \"\" HUP INT TERM; echo >&8; sleep 300 | cat'\n";
        script.extend(starts.iter().map(|start| format!("{start}\nread <&8\n")));
        script + "echo ready\n"
    }
}

struct Host {
    child: Child,
    lines: std::io::Lines<BufReader<std::process::ChildStderr>>,
    released: mpsc::Receiver<()>,
    setup: Setup,
    _folder: TempDir,
}

impl Host {
    fn start(setup: Setup, action: &str, script: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(&folder, Permissions::from_mode(0o777)).unwrap();
        let held = folder.path().join("held");
        assert!(setup.program("mkfifo").arg(&held).status().unwrap().success());
        let (release, released) = mpsc::channel();
        if script.contains(">held") {
            std::thread::spawn(move || {
                File::open(held).unwrap().read_to_end(&mut Vec::new()).unwrap();
                release.send(())
            });
        }
        // An ordinary user may be unable to reach the binary by its path.
        let binary =
            if setup.user.is_some() { "/proc/self/exe".into() } else { std::env::current_exe().unwrap() };
        let mut host = setup.program(binary);
        host.args(["--exact", "tests::host", "--ignored", "--nocapture"]).current_dir(&folder);
        host.envs([
            ("MECHANISM", setup.mechanism),
            ("ACTION", action),
            ("SCRIPT", script),
            ("LLM_API_KEY", KEY),
        ]);
        host.envs([("https_proxy", "http://me:word@proxy.test"), ("no_proxy", "here.test"), ("LC_ALL", "C")]);
        let mut child =
            host.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stderr.take().unwrap()).lines();
        Self { child, lines, released, setup, _folder: folder }
    }

    /// The lines that the host prints before the first that starts with `last`, and that one.
    fn read_until(&mut self, last: &str) -> String {
        let mut text = String::new();
        for line in self.lines.by_ref().map(Result::unwrap) {
            text += &line;
            if line.starts_with(last) {
                return text;
            }
            text.push('\n');
        }
        panic!("{:?}: no {last:?} in {text:?}", self.setup);
    }

    fn assert_no_survivor(&self) {
        assert!(self.released.recv_timeout(PATIENCE).is_ok(), "{:?}: a process survived", self.setup);
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn run(setup: Setup, script: &str) -> String {
    Host::start(setup, "wait", script).read_until("ended")
}

#[tokio::test]
#[ignore = "the other tests run it as their host"]
async fn host() {
    let Ok(action) = std::env::var("ACTION") else { return };
    let mechanism = match std::env::var("MECHANISM").unwrap().as_str() {
        #[cfg(target_os = "linux")]
        "reaper" => Some(Mechanism::Reaper),
        "tree" => Some(Mechanism::Tree),
        _ => None,
    };
    let script = std::env::var("SCRIPT").unwrap().replace("HOST_PID", &std::process::id().to_string());
    let limit = if action == "time out" { Duration::from_secs(2) } else { PATIENCE };
    let mut process = Command::new(script, ".").timeout(limit).start_with(mechanism).await.unwrap();
    loop {
        match process.next_event().await.unwrap() {
            Event::Output(..) if action == "drop" => break,
            Event::Output(_, bytes) => eprint!("{}", String::from_utf8_lossy(bytes)),
            Event::Ended(ending) => break eprintln!("ended {ending:?}"),
        }
    }
    drop(process);
    // Staying alive shows that it was not our exit that killed the command.
    std::io::stdin().read_line(&mut String::new()).unwrap();
}

#[test]
fn a_timeout_keeps_partial_output_and_leaves_no_survivor() {
    let start = |setup: Setup| Host::start(setup, "time out", &(setup.family() + "sleep 300 | cat"));
    for mut host in setups().map(start).collect::<Vec<_>>() {
        assert_eq!(host.read_until("ended"), "ready\nended TimedOut", "{:?}", host.setup);
        host.assert_no_survivor();
    }
}

#[test]
fn dropping_the_process_leaves_no_survivor() {
    for setup in setups() {
        Host::start(setup, "drop", &(setup.family() + "sleep 300 | cat")).assert_no_survivor();
    }
}

#[test]
fn killing_the_host_leaves_no_survivor() {
    for setup in setups() {
        let mut host = Host::start(setup, "wait", &(setup.family() + "sleep 300 | cat"));
        host.read_until("ready");
        host.child.kill().unwrap();
        host.assert_no_survivor();
    }
}

#[test]
fn the_command_ends_with_its_shell_whatever_runs_in_the_background() {
    let leftovers = ["", "while :; do echo more; done &"];
    for (setup, leftover) in setups().flat_map(|setup| leftovers.map(|leftover| (setup, leftover))) {
        let mut host = Host::start(setup, "wait", &format!("{}{leftover}\nexit 3", setup.family()));
        assert!(host.read_until("ended").ends_with("ended Exited(3)"), "{setup:?}");
        host.assert_no_survivor();
    }
}

#[test]
fn a_command_has_empty_input_no_terminal_and_no_other_descriptor() {
    let script = "cat; { : </dev/tty; } 2>/dev/null && echo tty
        for n in 3 4 5 6 7 8 9; do { : >&$n; } 2>/dev/null && echo $n; done; true";
    setups().for_each(|setup| assert_eq!(run(setup, script), "ended Exited(0)", "{setup:?}"));
}

#[test]
fn signals_work_as_in_a_terminal() {
    for setup in setups() {
        assert_eq!(run(setup, "yes | head -1"), "y\nended Exited(0)", "{setup:?}");
        assert_eq!(run(setup, "kill -INT $$; echo alive"), "ended Exited(130)", "{setup:?}");
        assert_eq!(run(setup, "kill -KILL $$"), "ended Exited(137)", "{setup:?}");
        assert_eq!(run(setup, "trap '' TERM; kill 0; echo alive"), "alive\nended Exited(0)", "{setup:?}");
        assert_eq!(run(setup, "kill -KILL 0"), "ended Killed", "{setup:?}");
    }
}

#[test]
fn only_listed_variables_reach_a_command() {
    for setup in setups() {
        let output = run(setup, "env");
        assert!(output.contains("PATH=") && output.contains("no_proxy=here.test"), "{setup:?}");
        assert!(!output.contains(KEY) && !output.contains("me:word"), "{setup:?}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_command_cannot_read_the_environment_of_its_host() {
    let script = format!("grep -qs {KEY} /proc/HOST_PID/environ && echo readable || echo closed");
    for setup in setups() {
        // The portable mechanism does not prevent it, which shows that the script would notice.
        let expected = if setup.is_linux_only() { "closed" } else { "readable" };
        assert_eq!(run(setup, &script), format!("{expected}\nended Exited(0)"), "{setup:?}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_namespace_is_used_where_one_can_be_made_and_keeps_the_user() {
    for setup in setups().filter(|setup| setup.mechanism == "best") {
        let user = setup.user.unwrap_or(rustix::process::geteuid().as_raw());
        let flags = if user == 0 { "-pf" } else { "-Urpf" };
        let probe = setup.program("unshare").args([flags, "--mount-proc", "true"]).output().unwrap();
        let output = run(setup, "id -u; grep -q omni-supervisor /proc/1/cmdline; echo $?");
        assert_eq!(output, format!("{user}\n{}\nended Exited(0)", u8::from(!probe.status.success())));
    }
}

async fn collect(mut process: Process) -> (Vec<u8>, Vec<u8>, Ending) {
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    loop {
        match process.next_event().await.unwrap() {
            Event::Output(Stream::Stdout, bytes) => stdout.extend(bytes),
            Event::Output(Stream::Stderr, bytes) => stderr.extend(bytes),
            Event::Ended(ending) => return (stdout, stderr, ending),
        }
    }
}

#[tokio::test]
async fn streams_stay_apart_and_complete() {
    let process = Command::new("head -c 300000 /dev/zero; echo bad >&2; exit 7", "/").start().await.unwrap();
    assert_eq!(collect(process).await, (vec![0; 300_000], b"bad\n".to_vec(), Ending::Exited(7)));
}

#[tokio::test]
async fn a_flood_does_not_put_off_the_timeout() {
    let mut process = Command::new("yes", "/").timeout(Duration::from_millis(100)).start().await.unwrap();
    while let Event::Output(..) = process.next_event().await.unwrap() {}
    assert_eq!(process.next_event().await.unwrap(), Event::Ended(Ending::TimedOut));
}

#[tokio::test]
async fn what_cannot_run_is_refused_with_the_cause() {
    let start = async |script: &str, folder: &str| Command::new(script, folder).start().await;
    assert!(matches!(start("a\0b", "/").await, Err(StartError::Nul)));
    assert!(matches!(start("true", "/no/such/folder").await, Err(StartError::NoFolder)));
    assert!(matches!(start(&"#".repeat(MAX_SCRIPT_BYTES + 1), "/").await, Err(StartError::TooLong)));
    assert_eq!(collect(start(&"#".repeat(MAX_SCRIPT_BYTES), "/").await.unwrap()).await.2, Ending::Exited(0));
}
