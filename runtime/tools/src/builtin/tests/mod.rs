mod bash;
mod change;
mod paths;
mod project;
mod read;
mod search;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use omni_core::{CallContext, Tool, ToolOutput, ToolTraits};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::tests::context;
use crate::{ToolOptions, builtin};

/// A workspace `ws` that holds the data folder, beside a folder `ws-other`.
struct Bench {
    tools: Vec<Arc<dyn Tool>>,
    call: CallContext,
    root: PathBuf,
    _folder: TempDir,
}

impl Bench {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join("ws");
        fs::create_dir(&root).unwrap();
        let data = root.join("own-data");
        let mut call = context(Some(&data.join("outputs")));
        call.workspace = Some(root.as_path().into());
        Self {
            tools: builtin(&ToolOptions { protected: vec![data], ..ToolOptions::default() }),
            call,
            root,
            _folder: folder,
        }
    }

    fn put(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn get(&self, path: &str) -> Vec<u8> {
        fs::read(self.root.join(path)).unwrap()
    }

    fn link(&self, path: &str, target: impl AsRef<std::path::Path>) {
        std::os::unix::fs::symlink(target, self.root.join(path)).unwrap();
    }

    fn fifo(&self, path: &str) {
        assert!(std::process::Command::new("mkfifo").arg(self.root.join(path)).status().unwrap().success());
    }

    fn tool(&self, name: &str) -> &dyn Tool {
        &**self.tools.iter().find(|tool| tool.spec().name == name).unwrap()
    }

    async fn run(&self, name: &str, arguments: Value) -> Result<ToolOutput, String> {
        self.tool(name).call(&arguments.into(), &self.call).await.map_err(|error| error.0)
    }

    async fn ok(&self, name: &str, arguments: Value) -> String {
        self.run(name, arguments).await.unwrap().content
    }

    async fn read(&self, path: &str) -> String {
        self.ok("read_file", json!({"path": path})).await
    }

    async fn refuses(&self, name: &str, arguments: Value, cause: &str) {
        let result = self.run(name, arguments.clone()).await;
        assert!(result.as_ref().is_err_and(|error| error.contains(cause)), "{name} {arguments}: {result:?}");
    }

    async fn refuses_writes(&self, path: &str, cause: &str) {
        self.refuses("write_file", json!({"path": path, "content": "new"}), cause).await;
        self.refuses("edit_file", json!({"path": path, "old_str": "a", "new_str": "b"}), cause).await;
    }

    async fn refuses_file(&self, path: &str, cause: &str) {
        self.refuses("read_file", json!({"path": path}), cause).await;
        self.refuses("grep", json!({"path": path, "pattern": "."}), cause).await;
        self.refuses_writes(path, cause).await;
    }
}

#[test]
fn the_tools_come_in_order_with_their_traits_and_short_specs() {
    let tools = builtin(&ToolOptions::default());
    let (reads, writes) = (ToolTraits::READ_ONLY, ToolTraits::default());
    let found: Vec<_> = tools.iter().map(|tool| (tool.spec().name.as_str(), tool.traits())).collect();
    let expected = [
        ("read_file", reads),
        ("write_file", writes),
        ("edit_file", writes),
        ("ls", reads),
        ("glob", reads),
        ("grep", reads),
        ("bash", writes),
    ];
    assert_eq!(found, expected);
    let specs = serde_json::to_string(&tools.iter().map(|tool| tool.spec()).collect::<Vec<_>>()).unwrap();
    assert!(specs.len() < 2750, "{} bytes: {specs}", specs.len());
}

#[tokio::test]
async fn a_missing_workspace_is_named() {
    let mut bench = Bench::new();
    fs::remove_dir(&bench.root).unwrap();
    bench.refuses_file("a", "Cannot use the workspace").await;
    bench.call.workspace = None;
    bench.refuses_file("a", "has no workspace").await;
    bench.refuses("bash", json!({"command": "true"}), "has no workspace").await;
}

#[tokio::test]
async fn blocking_work_stops_when_its_future_is_dropped() {
    let (events, seen) = std::sync::mpsc::channel();
    let task = super::blocking::spawn(move |stop| {
        events.send("started")?;
        while stop.check().is_ok() {
            std::thread::yield_now();
        }
        Ok(events.send("stopped")?)
    });
    assert_eq!(seen.recv(), Ok("started"));
    drop(task);
    assert_eq!(seen.recv(), Ok("stopped"));
}
