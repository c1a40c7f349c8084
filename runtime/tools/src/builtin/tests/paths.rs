use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::fs::OFlags;
use serde_json::json;

use super::Bench;
use crate::builtin::linkless;

#[tokio::test]
async fn no_path_or_link_leaves_the_workspace() {
    let bench = Bench::new();
    let other = bench.root.with_file_name("ws-other");
    bench.put("../ws-other/a.txt", "a outside");
    bench.link("relative", "../ws-other");
    bench.link("absolute", &other);
    bench.link("file", "../ws-other/a.txt");
    bench.link("dangling", "../ws-other/new.txt");
    for folder in ["relative", "absolute", "../ws-other", other.to_str().unwrap(), "relative/../ws-other"] {
        for file in ["a.txt", "new.txt", "new/deep.txt"] {
            bench.refuses_file(&format!("{folder}/{file}"), "outside the workspace").await;
        }
        bench.refuses("ls", json!({"path": folder}), "outside").await;
        bench.refuses("grep", json!({"path": folder, "pattern": "a"}), "outside").await;
        bench.refuses("glob", json!({"path": folder, "pattern": "*"}), "outside").await;
        bench.refuses("glob", json!({"pattern": format!("{folder}/*")}), "outside").await;
    }
    bench.refuses_file("file", "outside").await;
    bench.refuses_file("dangling", "outside").await;
    bench.refuses_file("new/../../ws-other/a.txt", "does not exist").await;
    bench.refuses_file("~/a.txt", "not expanded").await;
    bench.refuses("glob", json!({"pattern": "*/../../*"}), "cannot follow a wildcard").await;
    assert_eq!(bench.ok("grep", json!({"pattern": "outside"})).await, "No matches.");
    assert_eq!(bench.ok("glob", json!({"pattern": "**/*.txt"})).await, "No matches.");
    assert_eq!(fs::read_dir(other).unwrap().count(), 1);
    assert_eq!(bench.get("file"), b"a outside");
}

#[tokio::test]
async fn links_and_absolute_paths_that_stay_inside_work() {
    let mut bench = Bench::new();
    bench.put("src/a.txt", "inside");
    bench.link("relative", "src");
    bench.link("absolute", bench.root.join("src/a.txt"));
    bench.link("../alias", "ws");
    let alias = bench.root.with_file_name("alias");
    let [real, aliased] = [&bench.root, &alias].map(|root| root.join("src/a.txt").display().to_string());
    for root in [bench.root.clone(), alias] {
        bench.call.workspace = Some(root.into());
        for path in ["relative/a.txt", "absolute", "./src/../src/a.txt", "../ws/src/a.txt", &real, &aliased] {
            assert_eq!(bench.read(path).await, "     1|inside", "{path}");
        }
        assert_eq!(
            bench.ok("grep", json!({"pattern": "in", "path": "relative"})).await,
            "src/a.txt:1:inside"
        );
    }
}

#[tokio::test]
async fn a_folder_swapped_for_a_link_during_calls_leaks_nothing() {
    static DONE: AtomicBool = AtomicBool::new(false);
    let bench = Bench::new();
    bench.put("../ws-other/a", "outside");
    bench.put("folder/a", "inside");
    bench.link("link", "../ws-other");
    let root = bench.root.clone();
    let swapper = std::thread::spawn(move || {
        while !DONE.load(Ordering::Relaxed) {
            for name in ["folder", "link"] {
                fs::rename(root.join(name), root.join("x")).unwrap();
                fs::rename(root.join("x"), root.join(name)).unwrap();
            }
        }
    });
    let mut reads = 0;
    while reads < 300 {
        if let Ok(output) = bench.run("read_file", json!({"path": "x/../x/a"})).await {
            assert_eq!(output.content, "     1|inside");
            reads += 1;
        }
    }
    DONE.store(true, Ordering::Relaxed);
    swapper.join().unwrap();
}

#[test]
fn opening_by_steps_follows_no_link() {
    let bench = Bench::new();
    bench.put("folder/a", "a");
    bench.link("link", "folder");
    bench.link("folder/b", "a");
    let opens = |path| linkless::open_by_steps(&bench.root.join(path), OFlags::RDONLY).is_ok();
    assert_eq!(["folder/a", "link/a", "folder/b"].map(opens), [true, false, false]);
}

#[tokio::test]
async fn secret_files_are_refused_by_their_real_names() {
    let bench = Bench::new();
    let secrets = [
        ".env",
        "app/.env.local",
        "b/.ENV",
        "prod.env",
        "id_ed25519",
        "tls/site.key",
        "site.pem",
        ".ssh/config",
        ".netrc",
        ".pgpass",
        ".aws/credentials",
    ];
    for (index, path) in secrets.into_iter().enumerate() {
        bench.put(path, "a hidden");
        bench.link(&format!("link{index}"), path);
        bench.refuses_file(path, "secrets").await;
        bench.refuses_file(&format!("link{index}"), "secrets").await;
    }
    assert_eq!(bench.ok("grep", json!({"pattern": "hidden"})).await, "No matches.");
    bench.refuses("ls", json!({"path": ".ssh"}), "secrets").await;
    assert_eq!(bench.ok("glob", json!({"pattern": "**/config"})).await, "No matches.");

    let ordinary = [
        ".env.example",
        "example.env",
        "src/secret_store.rs",
        "credentials/README.md",
        "id_rsa.pub",
        "keys.rs",
        "py/.env/site.py",
        ".environment.md",
        "env.rs",
    ];
    for path in ordinary {
        bench.put(path, "plain");
        assert_eq!(bench.read(path).await, "     1|plain", "{path}");
    }
    assert_eq!(bench.ok("grep", json!({"pattern": "plain"})).await.lines().count(), ordinary.len());
}

#[tokio::test]
async fn our_data_is_out_of_reach_inside_the_workspace() {
    let mut bench = Bench::new();
    bench.refuses_writes("own-data/new", "own data").await;
    bench.put("own-data/journal", "a private");
    bench.put("own-data-not/a", "public");
    bench.link("link", "own-data");
    for path in ["own-data/journal", "link/journal", "./own-data//journal"] {
        bench.refuses_file(path, "own data").await;
    }
    assert_eq!(bench.ok("grep", json!({"pattern": "p"})).await, "own-data-not/a:1:public");
    assert_eq!(bench.ok("glob", json!({"pattern": "own*"})).await, "own-data-not/");

    bench.call.workspace = Some(bench.root.join("own-data").into());
    bench.refuses_file("journal", "own data").await;
    bench.put("own-data/work/a", "usable");
    bench.call.workspace = Some(bench.root.join("own-data/work").into());
    assert_eq!(bench.read("a").await, "     1|usable");
    bench.refuses_file("../journal", "outside").await;
}

#[tokio::test]
async fn hooks_and_configuration_of_a_repository_cannot_be_written() {
    let bench = Bench::new();
    bench.put(".git/config", "a");
    bench.put("worktree/.git", "gitdir: a");
    bench.link("link", ".git");
    for path in
        [".git/config", ".git/hooks/pre-commit", "link/config", ".git/modules/m/config", "worktree/.git"]
    {
        bench.refuses_writes(path, "what git runs").await;
    }
    assert_eq!(bench.read(".git/config").await, "     1|a");
    for path in [".git/info/exclude", ".gitignore", "hooks/config"] {
        bench.ok("write_file", json!({"path": path, "content": "a"})).await;
    }
}

#[tokio::test]
async fn pipes_loops_and_odd_paths_fail_at_once() {
    let bench = Bench::new();
    bench.put("a", "text");
    bench.fifo("pipe");
    bench.fifo(".gitignore");
    bench.link("loop", "loop");
    bench.refuses_file("pipe", "not a regular file").await;
    bench.refuses_file("loop", "symbolic links").await;
    bench.refuses_file("a\0b", "NUL").await;
    bench.refuses_file(&"d/".repeat(200), "too deeply").await;
    bench.refuses_writes("", "it is a folder").await;
    bench.refuses_writes("new/", "names a folder").await;
    assert_eq!(bench.ok("grep", json!({"pattern": "text"})).await, "a:1:text");
    assert!(bench.ok("ls", json!({"path": "pipe"})).await.starts_with("other - "));
}
