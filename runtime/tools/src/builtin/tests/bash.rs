use std::sync::Arc;

use omni_core::Progress;
use serde_json::json;
use tokio::sync::mpsc;

use super::Bench;
use crate::builtin::capture::{SAVED_BYTES, SHOWN_BYTES};
use crate::{cap_output, output};

struct Watcher(mpsc::UnboundedSender<String>);

impl Progress for Watcher {
    fn output(&self, text: &str) {
        let _ = self.0.send(text.into());
    }
}

fn watched() -> (Bench, mpsc::UnboundedReceiver<String>) {
    let mut bench = Bench::new();
    let (sender, receiver) = mpsc::unbounded_channel();
    bench.call.progress = Arc::new(Watcher(sender));
    (bench, receiver)
}

#[tokio::test]
async fn a_command_runs_in_the_workspace_and_a_failure_keeps_its_output() {
    let bench = Bench::new();
    bench.put("a", "here");
    assert_eq!(bench.ok("bash", json!({"command": "cat a", "timeout": 1e300})).await, "here");
    assert_eq!(bench.ok("bash", json!({"command": "cat; sleep 300 &"})).await, "[No output.]");
    let failed = bench.run("bash", json!({"command": "echo why >&2; printf so; exit 2"})).await;
    assert_eq!(failed.unwrap_err(), "so\n[stderr]\nwhy\n[Exit code 2.]");
    bench.refuses("bash", json!({"command": "true", "timeout": 0}), "above 0").await;
    assert_eq!(bench.tool("bash").command(&json!({"command": "git log"}).into()).unwrap(), "git log");
}

#[tokio::test]
async fn a_timeout_gives_the_output_so_far() {
    let result =
        Bench::new().run("bash", json!({"command": "echo so far; sleep 300 | cat", "timeout": 1})).await;
    assert!(result.unwrap_err().starts_with("so far\n[Killed after 1 s."));
}

#[tokio::test]
async fn output_streams_and_dropping_the_call_kills_the_command() {
    let (bench, mut progress) = watched();
    bench.fifo("held");
    let held = tokio::spawn(tokio::fs::read(bench.root.join("held")));
    tokio::select! {
        result = bench.run("bash", json!({"command": "exec 9>held; echo ready; sleep 3000 | cat"})) => panic!("{result:?}"),
        text = progress.recv() => assert_eq!(text.unwrap(), "ready\n"),
    }
    // The FIFO ends when the last process that holds it is dead.
    tokio::time::timeout(std::time::Duration::from_secs(60), held).await.unwrap().unwrap().unwrap();
}

#[tokio::test]
async fn characters_split_between_reads_arrive_whole() {
    let text = "你好🙂";
    let (bench, mut progress) = watched();
    bench.fifo("seen");
    // After each byte the command waits until a dot that it then puts on stderr has been seen.
    let steps: String =
        text.bytes().map(|byte| format!("printf '\\x{byte:x}'; printf . >&2; read <&8\n")).collect();
    let seen = std::fs::File::options().read(true).write(true).open(bench.root.join("seen")).unwrap();
    let watch = async {
        let mut streamed = String::new();
        while streamed.len() < 2 * text.len() {
            let piece = progress.recv().await.unwrap();
            if piece == "." {
                std::io::Write::write_all(&mut &seen, b"\n").unwrap();
            }
            streamed += &piece;
        }
        streamed.replace('.', "")
    };
    let (result, streamed) =
        tokio::join!(bench.ok("bash", json!({"command": format!("exec 8<>seen\n{steps}")})), watch);
    assert_eq!(streamed, text);
    assert_eq!(result, format!("{text}\n[stderr]\n{}", ".".repeat(text.len())));
    assert_eq!(bench.ok("bash", json!({"command": "printf 'a\\xe4'"})).await, "a\u{fffd}");
}

#[tokio::test]
async fn long_output_keeps_its_ends_and_the_rest_can_be_read() {
    let bench = Bench::new();
    let result = bench.ok("bash", json!({"command": "seq 100000; echo warning >&2"})).await;
    assert!(result.starts_with("1\n2\n") && result.ends_with("\n100000\n[stderr]\nwarning\n"));
    assert!(result.len() < SHOWN_BYTES + 200 && !result.contains("own-data") && !result.contains("MiB"));
    // A lower cap at the gate must not replace what was saved.
    assert!(cap_output(result, 2000, &bench.call).await.contains("output://call_1_0"));
    let found = bench.ok("grep", json!({"path": "output://call_1_0", "pattern": "^50000$"})).await;
    assert_eq!(found, "output://call_1_0:50000:50000");
}

#[tokio::test]
async fn what_is_saved_of_a_flood_is_bounded() {
    let bench = Bench::new();
    let result = bench.ok("bash", json!({"command": "head -c 70000000 /dev/zero; echo end"})).await;
    assert!(result.len() < SHOWN_BYTES + 200 && result.ends_with("end\n") && result.contains("first 64 MiB"));
    let saved = output::file_of(bench.call.outputs.as_deref().unwrap(), "call_1_0");
    assert_eq!(saved.metadata().unwrap().len(), SAVED_BYTES as u64);
}

#[tokio::test]
async fn output_fits_a_small_result_and_the_rest_is_saved() {
    let mut bench = Bench::new();
    bench.call.result_limit = 4000;
    let shown = bench.ok("bash", json!({"command": "seq 2000; seq 2000 >&2"})).await;
    assert!(shown.len() <= 4000 && shown.contains("[stderr]\n1\n"), "{shown}");
    let found = bench.ok("grep", json!({"path": "output://call_1_0", "pattern": "^1000$"})).await;
    assert!(found.ends_with(":1000"), "{found}");
}

#[tokio::test]
async fn a_workspace_that_became_a_link_is_refused_among_users_folders() {
    let mut bench = Bench::new();
    bench.put("bob/a", "his");
    bench.link("ann", "bob");
    bench.call.workspace = Some(bench.root.join("ann").into());
    assert_eq!(bench.ok("bash", json!({"command": "cat a"})).await, "his");
    let mut options = crate::ToolOptions::default();
    options.sandbox.private.push(bench.root.clone());
    bench.tools = crate::builtin(&options);
    bench.refuses("bash", json!({"command": "cat a"}), "holds a link").await;
    bench.refuses_file("a", "holds a link").await;
}
