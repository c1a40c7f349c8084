use std::time::{Duration, UNIX_EPOCH};

use serde_json::json;

use super::Bench;

fn repository() -> Bench {
    let bench = Bench::new();
    bench.put(".gitignore", "\u{feff}/target\r\n*.log\r\nsrc/made.rs\r\n");
    bench.put("src/.gitignore", "!keep.log\n");
    bench.put(".git/info/exclude", "mine.rs\n");
    let paths = "top.rs src/b.rs src/a.rs src/made.rs src/keep.log src/mine.rs src/deep/c.rs x.log .github/ci.yml \
                 target/out.rs target/out.log .git/HEAD";
    paths.split(' ').for_each(|path| bench.put(path, "Needle\n"));
    bench
}

#[tokio::test]
async fn glob_is_sorted_and_skips_what_git_ignores() {
    let bench = repository();
    let cases = [
        ("**/*.rs", "src/a.rs\nsrc/b.rs\nsrc/deep/c.rs\ntop.rs"),
        ("*.rs", "top.rs"),
        ("./src/*.{rs,log}", "src/a.rs\nsrc/b.rs\nsrc/keep.log"),
        ("*/", ".github/\nsrc/"),
        ("src/a.rs", "src/a.rs"),
        ("target/*", "target/out.log\ntarget/out.rs"),
        ("c.rs", "No matches. Start the pattern with **/ to search subfolders."),
    ];
    for (pattern, expected) in cases {
        assert_eq!(bench.ok("glob", json!({"pattern": pattern})).await, expected, "{pattern}");
    }
    assert_eq!(bench.ok("glob", json!({"pattern": "*/*.rs", "path": "src"})).await, "src/deep/c.rs");
    bench.refuses("glob", json!({"pattern": "a["}), "unclosed").await;
    bench.refuses("glob", json!({"pattern": "{a,".repeat(200) + &"}".repeat(200)}), "at most").await;
}

#[tokio::test]
async fn grep_ignores_case_and_skips_ignored_and_binary_files() {
    let bench = repository();
    bench.put("binary", b"\0needle");
    let files =
        async |arguments| bench.ok("grep", arguments).await.replace(":1:Needle", "").replace('\n', " ");
    let all = ".github/ci.yml src/a.rs src/b.rs src/deep/c.rs src/keep.log top.rs";
    assert_eq!(files(json!({"pattern": "nee.le"})).await, all);
    assert_eq!(
        files(json!({"pattern": "n", "path": "src", "include": "*.rs"})).await,
        "src/a.rs src/b.rs src/deep/c.rs"
    );
    assert_eq!(files(json!({"pattern": "n", "include": "src/*.rs"})).await, "src/a.rs src/b.rs");
    assert_eq!(files(json!({"pattern": "n", "path": "x.log"})).await, "x.log");
    assert_eq!(files(json!({"pattern": "(?-i)needle"})).await, "No matches.");
    bench.refuses("grep", json!({"pattern": "f("}), "not a regex").await;
    bench.refuses("grep", json!({"pattern": "f", "context": 51}), "at most 50").await;
}

#[tokio::test]
async fn grep_shows_context_and_the_matching_part_of_a_long_line() {
    let bench = Bench::new();
    bench.put("a", "1\nhit\n3\n4\n5\nhit\n");
    assert_eq!(
        bench.ok("grep", json!({"pattern": "hit", "context": 1})).await,
        "a-1-1\na:2:hit\na-3-3\n--\na-5-5\na:6:hit"
    );
    bench.put("a", format!("{0}hit{0}", "字".repeat(100_000)));
    let expected = format!("a:1:[from column 299901 of 600003] {}hit{}", "字".repeat(33), "字".repeat(132));
    assert_eq!(bench.ok("grep", json!({"pattern": "hit"})).await, expected);
}

#[tokio::test]
async fn long_results_stop_at_the_same_place_and_say_so() {
    let bench = Bench::new();
    (0..1001).for_each(|number| bench.put(&format!("{number:04}"), "hit"));
    let cases = [
        ("grep", json!({"pattern": "hit"}), 100, "0099:1:hit"),
        ("glob", json!({"pattern": "*"}), 500, "0499"),
        ("ls", json!({}), 1000, " 0999"),
    ];
    for (name, arguments, limit, last) in cases {
        let result = bench.ok(name, arguments).await;
        let lines: Vec<_> = result.lines().collect();
        assert_eq!(lines.len(), limit + 1);
        assert!(
            lines[limit - 1].ends_with(last)
                && lines[limit].starts_with(&format!("[Only the first {limit} "))
        );
    }
    assert_eq!(bench.ok("grep", json!({"pattern": "hit", "include": "00*"})).await.lines().count(), 100);
}

#[tokio::test]
async fn ls_shows_kind_size_time_and_name() {
    let bench = repository();
    bench.link("link", "top.rs");
    let file = std::fs::File::open(bench.root.join("src/deep/c.rs")).unwrap();
    file.set_modified(UNIX_EPOCH + Duration::from_secs(86_400)).unwrap();
    assert_eq!(
        bench.ok("ls", json!({"path": "src/deep"})).await,
        "file 7 1970-01-02T00:00:00Z src/deep/c.rs"
    );
    let names = async |arguments| {
        let listing = bench.ok("ls", arguments).await;
        listing
            .lines()
            .map(|line| line.split(' ').step_by(3).collect::<Vec<_>>().join(":"))
            .collect::<Vec<_>>()
            .join(" ")
    };
    let top = "dir:.git dir:.github file:.gitignore link:link dir:src dir:target file:top.rs file:x.log";
    assert_eq!(names(json!({})).await, top);
    let deep =
        "file:src/.gitignore file:src/a.rs file:src/b.rs dir:src/deep file:src/deep/c.rs file:src/keep.log";
    assert_eq!(names(json!({"path": "src", "recursive": true})).await, deep);
}
