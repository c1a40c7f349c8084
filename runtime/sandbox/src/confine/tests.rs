//! Real commands in the sandbox, beside files and listeners that each test makes.

use std::fs;
use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::sync::Arc;

use tempfile::TempDir;

use crate::{Command, Confinement, Ending, Event, Grants, Sandbox, obstacle};

const COMMIT: &str = "git -c user.name=A -c user.email=a@example.test commit -q";

/// A folder that holds the workspace `ws`, whose `deep/data` is protected and keeps the session's state.
struct Site {
    root: PathBuf,
    workspace: PathBuf,
    grants: Grants,
    _folder: TempDir,
}

impl Site {
    fn new(setup: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let site = Self { workspace: root.join("ws"), root, grants: Grants::default(), _folder: folder };
        fs::create_dir(&site.workspace).unwrap();
        site.on_host(setup);
        site
    }

    fn on_host(&self, script: &str) {
        let mut bash = std::process::Command::new("bash");
        assert!(
            bash.args(["-ec", script]).current_dir(&self.workspace).status().unwrap().success(),
            "{script}"
        );
    }

    async fn run(&self, script: &str) -> (bool, String) {
        let data = self.root.join("ws/deep/data");
        let private = vec![self.root.join("shared/private")];
        let sandbox =
            Arc::new(Sandbox { grants: self.grants.clone(), protected: vec![data.clone()], private });
        let confinement = Confinement { sandbox, state: Some(data.join("session")), network: false };
        let mut process = Command::new(script, &self.workspace).confined(confinement).start().await.unwrap();
        let mut output = String::new();
        loop {
            match process.next_event().await.unwrap() {
                Event::Output(_, bytes) => output += &String::from_utf8_lossy(bytes),
                Event::Ended(ending) => return (ending == Ending::Exited(0), output),
            }
        }
    }

    async fn allows(&self, script: &str) -> String {
        let (succeeded, output) = self.run(script).await;
        assert!(succeeded, "{script}: {output}");
        output
    }

    async fn denies(&self, scripts: &[&str]) {
        for script in scripts {
            let (succeeded, output) = self.run(script).await;
            assert!(!succeeded && !output.contains("command not found"), "{script}: {output}");
        }
    }
}

#[test]
fn the_probe_passes() {
    assert_eq!(obstacle(), None);
}

/// Root runs the other tests again as an ordinary user, who may be unable to reach root's toolchains.
#[test]
fn all_holds_for_an_ordinary_user() {
    let mut tests = std::process::Command::new("/proc/self/exe");
    tests.args(["confine::tests", "--skip", "ordinary_user", "--skip", "toolchains"]).current_dir("/");
    let home = tempfile::tempdir().unwrap();
    if rustix::process::geteuid().is_root() {
        std::os::unix::fs::chown(&home, Some(65534), Some(65534)).unwrap();
        tests.uid(65534).gid(65534);
    }
    let identity = "[user]\nname = \"Ann \\\"A\\\" Lee\"\n[http]\nextraHeader = token\n";
    fs::write(home.path().join(".gitconfig"), identity).unwrap();
    let output = tests.env("HOME", home.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
}

#[tokio::test]
async fn only_the_workspace_and_its_own_folders_are_written() {
    let site = Site::new("echo kept > ../outside; ln -s ../outside link");
    site.allows("echo a > made && mkdir d && mv made d && echo b > /tmp/note && mkdir ~/.cache").await;
    assert_eq!(site.allows("cat d/made /tmp/note > /dev/stdout; ls -d ~/.cache > /dev/null").await, "a\nb\n");
    site.denies(&["cat ../outside", "cat link", "test -w /usr", "test -w /etc", "mkdir /made"]).await;
    site.run("echo changed > ../outside").await;
    site.on_host("test $(cat ../outside) = kept; test -f deep/data/session/tmp/note");
    Site::new("").denies(&["cat /tmp/note"]).await;
}

#[tokio::test]
async fn secrets_and_our_data_are_masked() {
    let site = Site::new(
        "mkdir -p a/b .ssh .aws deep/data locked
         for f in .env a/b/Server.PEM .ssh/any .aws/credentials deep/data/journal .env.example locked/.env
         do echo x > $f; done; chmod 300 locked",
    );
    site.allows("cat .env.example").await;
    site.denies(&["cat .env", "echo > .env", "mv .env plain", "ln .env plain", "cat a/b/Server.PEM"]).await;
    site.denies(&["cat .ssh/any", "cat .aws/credentials", "chmod 700 locked; cat locked/.env"]).await;
    site.denies(&["cat deep/data/journal", "touch deep/data/new", "mv deep moved", "umount .env"]).await;
    site.on_host("test $(cat .env) = x; chmod 700 locked");
}

#[tokio::test]
async fn git_commits_but_its_hooks_and_config_stay() {
    let site = Site::new("git init -q; rm -r .git/hooks; git init -q inner");
    site.allows(&format!("echo a > a && git add a && {COMMIT} -m first")).await;
    site.denies(&[
        "touch .git/hooks/pre-commit",
        "git config a.b c",
        "mv .git old",
        "echo >> inner/.git/config",
    ])
    .await;
    site.on_host("git log --oneline | grep -q first");
    let own = std::process::Command::new("git").args(["config", "--global", "user.name"]).output().unwrap();
    assert_eq!(site.run("git config --global user.name").await.1.as_bytes(), own.stdout);
    site.denies(&["git config --global http.extraHeader"]).await;
}

#[tokio::test]
async fn git_commits_in_a_linked_worktree_and_a_made_up_link_opens_nothing() {
    let mut site = Site::new(&format!(
        "git init -q; touch only-here; {COMMIT} --allow-empty -m first; git worktree add -q ../tree"
    ));
    site.workspace = site.root.join("tree");
    site.allows(&format!("echo a > a && git add a && {COMMIT} -m second")).await;
    site.denies(&["git config a.b c", "touch ../ws/.git/hooks/new", "echo > .git", "cat ../ws/only-here"])
        .await;
    site.on_host("git log --oneline | grep -q second; mkdir ../other; cp .git ../other");
    site.workspace = site.root.join("other");
    site.denies(&["cat ../ws/.git/HEAD"]).await;
}

#[tokio::test]
#[ignore = "needs Node and Python; CI runs it"]
async fn the_hosts_listeners_and_processes_are_out_of_reach() {
    let mut site = Site::new("");
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let by_port = format!(": > /dev/tcp/127.0.0.1/{}", tcp.local_addr().unwrap().port());
    let name = site.root.to_str().unwrap();
    let _by_path = UnixListener::bind(site.root.join("socket")).unwrap();
    let _by_name = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap();
    let connect = |to: &str| format!("node -e \"net.connect('{to}', () => process.exit())\"");
    let (by_path, by_name) = (connect("../socket"), connect(&format!("\\0{name}")));
    site.on_host(&format!("{by_port}; {by_path}"));
    let signal = format!("kill -0 {}", std::process::id());
    site.denies(&[&by_port, &by_path, &by_name, &signal, "unshare --user true"]).await;
    assert_eq!(site.allows("ulimit -Hc").await, "0\n");
    site.grants.network = true;
    site.allows(&by_port).await;
    site.denies(&[&by_path]).await;
}

#[tokio::test]
#[ignore = "needs Node and Python; CI runs it"]
async fn a_command_talks_to_its_own_servers() {
    let site = Site::new("");
    for address in ["{port: 8000, host: '127.0.0.1'}", "{path: '/tmp/own'}"] {
        let script = format!(
            "node -e \"const at = {address}, server = net.createServer(c => c.end('hi'));
             server.listen(at, () => net.connect(at).on('data', d => (console.log(''+d), server.close())))\""
        );
        assert_eq!(site.allows(&script).await, "hi\n");
    }
}

#[tokio::test]
async fn a_command_that_keeps_its_supervisor_waiting_still_ends() {
    let site = Site::new("");
    site.allows("exec 7>/proc/1/fd/0 8>lock; flock 8; sleep 300 &").await;
    site.on_host("flock -w 60 lock true");
}

#[tokio::test]
async fn grants_open_further_paths() {
    let mut site = Site::new("mkdir -p ../shared/private ../out; touch ../shared/{a,private/b}");
    site.grants.readable.push(site.root.join("shared"));
    site.grants.writable.push(site.root.join("out"));
    site.allows("cp ../shared/a ../out").await;
    site.denies(&["touch ../shared/new", "chmod 777 ../shared/a", "cat ../shared/private/b"]).await;
    site.on_host("test -f ../out/a");
}

#[tokio::test]
#[ignore = "needs Node and Python; CI runs it"]
async fn the_users_toolchains_work() {
    let site = Site::new("");
    let python = "python3 -c 'import multiprocessing, os, tempfile; multiprocessing.Lock(); os.openpty(); tempfile.mkstemp()'";
    site.allows(python).await;
    let cargo = "cargo init -q --name app --vcs none && echo 'libc = \"0.2\"' >> Cargo.toml && cargo run -q --offline";
    assert_eq!(site.allows(cargo).await, "Hello, world!\n");
}
