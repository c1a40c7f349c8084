use std::fs::{self, Permissions};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use omni_core::FileChange;
use serde_json::json;

use super::Bench;
use crate::builtin::change::MAX_DIFF_BYTES;

async fn edited(content: impl AsRef<[u8]>, old: &str, new: &str) -> Vec<u8> {
    let bench = Bench::new();
    bench.put("a", content);
    bench.ok("edit_file", json!({"path": "a", "old_str": old, "new_str": new})).await;
    bench.get("a")
}

#[tokio::test]
async fn an_edit_written_with_lf_fits_any_line_endings() {
    let cases = [
        ("a\r\nb\r\nc\r\nd\r\n", "b\nc", "B\nx\nC", "a\r\nB\r\nx\r\nC\r\nd\r\n"),
        ("a\nb\r\nc\nd\r\n", "b\nc", "B\nC", "a\nB\r\nC\nd\r\n"),
        ("a\nb\r\nc\nd\r\n", "a\nb\nc\n", "A\nB\nC\nx\n", "A\nB\r\nC\nx\nd\r\n"),
        ("a\r\nb", "b", "b\nc", "a\r\nb\r\nc"),
        ("a\r\nb\r\n", "\nb", "", "a\r\n"),
        ("a\nb\n", "a\r\nb", "A\r\nB", "A\nB\n"),
        ("a\r\nb\r\n", "a\r\n", "a\n", "a\nb\r\n"),
        ("\u{feff}a\rb\r\n", "a", "A", "\u{feff}A\rb\r\n"),
    ];
    for (content, old, new, expected) in cases {
        assert_eq!(String::from_utf8(edited(content, old, new).await).unwrap(), expected);
    }
}

#[tokio::test]
async fn no_byte_outside_an_edit_changes_in_any_encoding() {
    let mut random = fastrand::Rng::with_seed(35);
    let spellings: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.into(),
        |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for spell in spellings.iter().cycle().take(60) {
        // Among these: invalid text, and a character whose UTF-16 holds the bytes of CR and LF.
        let mut parts = ["\r\n", "\n", "\r", "字", "\u{0a0d}", "\u{0d00}", " "].map(spell).to_vec();
        parts.push(vec![0xd8, 0xd8]);
        let mut noise =
            || (0..random.usize(..20)).flat_map(|_| random.choice(&parts).unwrap().clone()).collect();
        let (before, after): (Vec<u8>, Vec<u8>) = (noise(), noise());
        let around = |text| [spell("\u{feff}"), before.clone(), spell(text), after.clone()].concat();
        assert_eq!(edited(around("one\r\ntwo"), "one\ntwo", "一\n🙂").await, around("一\r\n🙂"));
    }
}

#[tokio::test]
async fn an_unclear_edit_changes_nothing() {
    let bench = Bench::new();
    bench.put("a", "xxx\ny\r\ny\n");
    let cases = [
        ("z", "not in it"),
        ("xx", "more than once"),
        ("y\n", "more than once"),
        ("", "empty"),
        ("xxx", "same"),
    ];
    for (old, cause) in cases {
        bench.refuses("edit_file", json!({"path": "a", "old_str": old, "new_str": "xxx"}), cause).await;
    }
    let huge = json!({"path": "a", "old_str": "x", "new_str": "z".repeat(12 << 20), "replace_all": true});
    assert!(bench.run("edit_file", huge).await.unwrap_err().contains("over 32 MiB"));
    let all = json!({"path": "a", "old_str": "y\n", "new_str": "z\n", "replace_all": true});
    assert_eq!(bench.ok("edit_file", all).await, "Replaced 2 occurrences in a.");
    assert_eq!(bench.get("a"), b"xxx\nz\r\nz\n");
}

#[tokio::test]
async fn a_write_replaces_the_target_of_a_link_at_once_and_keeps_its_mode() {
    let bench = Bench::new();
    bench.put("bin/run", "one\ntwo\n");
    let target = bench.root.join("bin/run");
    fs::set_permissions(&target, Permissions::from_mode(0o750)).unwrap();
    bench.link("link", &target);
    let mut reader = fs::File::open(&target).unwrap();

    let output = bench.run("write_file", json!({"path": "link", "content": "one\n2\n"})).await.unwrap();
    let diff = "@@ -1,2 +1,2 @@\n one\n-two\n+2\n".into();
    assert_eq!(output.change, Some(FileChange { path: "bin/run".into(), diff }));
    assert_eq!(bench.get("bin/run"), b"one\n2\n");
    assert!(bench.root.join("link").is_symlink());
    assert_eq!(target.metadata().unwrap().permissions().mode() & 0o777, 0o750);
    assert_eq!(fs::read_dir(bench.root.join("bin")).unwrap().count(), 1);
    let mut seen = String::new();
    reader.read_to_string(&mut seen).unwrap();
    assert_eq!(seen, "one\ntwo\n");
}

#[tokio::test]
async fn a_write_makes_folders_and_a_bounded_diff() {
    let bench = Bench::new();
    bench.link("link", "new/deep/a");
    let content = "字\n".repeat(50_000);
    let change =
        bench.run("write_file", json!({"path": "link", "content": content})).await.unwrap().change.unwrap();
    assert_eq!(bench.get("new/deep/a"), content.as_bytes());
    assert!(
        change.diff.len() < MAX_DIFF_BYTES + 100
            && change.diff.ends_with("+字\n\\ The rest of the diff is left out\n")
    );
}

#[tokio::test]
async fn edits_at_the_same_time_are_all_kept() {
    let bench = Arc::new(Bench::new());
    let lines = |state: &str| (0..32).map(|number| format!("<{number} {state}>\n")).collect::<String>();
    bench.put("a", lines("old"));
    bench.link("link", "a");
    let mut edits = tokio::task::JoinSet::new();
    for (number, path) in (0..32).zip(["a", "link"].into_iter().cycle()) {
        let bench = bench.clone();
        let edit =
            json!({"path": path, "old_str": format!("<{number} old"), "new_str": format!("<{number} new")});
        edits.spawn(async move { bench.ok("edit_file", edit).await });
    }
    edits.join_all().await;
    assert_eq!(bench.get("a"), lines("new").as_bytes());
}
