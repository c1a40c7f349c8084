//! What is in the folder, and what happens when it is wrong.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use omni_core::RunStatus::{Completed, Running};
use omni_core::Store;
use omni_core::store::StoreError::{Damaged, Unavailable};
use omni_core::store::{Append, StoreResult};
use rusqlite::Connection;

use super::{Folder, Place, SqliteStore};
use crate::conformance::samples::*;
use crate::sqlite::database::FILE_NAME;

impl Folder {
    fn file(&self) -> PathBuf {
        self.0.path().join(FILE_NAME)
    }

    fn tamper(&self, sql: &str) {
        Connection::open(self.file()).unwrap().execute_batch(sql).unwrap();
    }
}

fn paths_under(folder: &Path) -> Vec<PathBuf> {
    let children = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    children.flat_map(|path| paths_under(&path)).chain([folder.to_owned()]).collect()
}

#[track_caller]
fn assert_damaged<T>(result: StoreResult<T>, words: &str) {
    let error = result.err();
    assert!(matches!(&error, Some(Damaged(cause)) if cause.contains(words)), "{error:?}");
}

#[tokio::test]
async fn only_the_user_can_open_the_files() {
    let parent = Folder::new();
    let folder = parent.0.path().join("new");
    let store = SqliteStore::open(folder.join("file:data?mode=ro")).await.unwrap();
    store.put(furnished("s", 1)).await.unwrap();
    let paths = paths_under(&folder);
    assert_eq!(paths.len(), 7, "three folders, the database's three files and a lock: {paths:?}");
    for path in paths {
        let expected = if path.is_dir() { 0o700 } else { 0o600 };
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, expected, "{path:?}");
    }
}

#[tokio::test]
async fn a_path_that_is_no_folder_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let error = SqliteStore::open(&file).await.err();
    assert!(matches!(&error, Some(Unavailable(cause)) if cause.contains(file.path().to_str().unwrap())));
}

#[tokio::test]
async fn a_newer_layout_or_a_foreign_file_is_refused_and_left_alone() {
    let folder = Folder::new();
    folder.tamper("PRAGMA user_version = 99");
    let newer = fs::read(folder.file()).unwrap();
    for (content, words) in [(newer, "version 99"), (b"prose ".repeat(200), "not a database")] {
        fs::write(folder.file(), &content).unwrap();
        assert_damaged(folder.open().await, words);
        assert_eq!(fs::read(folder.file()).unwrap(), content);
    }
}

#[tokio::test]
async fn damaged_entries_are_reported() {
    let cases = [
        ("DELETE FROM chunks WHERE last_seq = 2", "entry 1 of session s is missing"),
        ("DELETE FROM chunks WHERE last_seq = 4", "entry 3 of session s is missing"),
        ("DELETE FROM chunks WHERE last_seq = 6", "entry 5 of session s is missing"),
        ("DELETE FROM chunks", "entry 1 of session s is missing"),
        ("UPDATE chunks SET piece = '' WHERE last_seq = 4", "entry 3 of session s is invalid"),
        ("UPDATE chunks SET piece = x'ff' WHERE last_seq = 4", "entry 3 of session s is not text"),
        ("UPDATE chunks SET piece = replace(piece, '[4,', '[5,')", "entry 4 of session s is missing"),
        ("UPDATE chunks SET piece = substr(piece, 1, length(piece) - 9)", "entry 2 of session s is invalid"),
        ("DELETE FROM chunks WHERE rowid = 4", "entry 7 of session s is invalid"),
        ("DELETE FROM chunks WHERE rowid = 5", "entry 7 of session s is missing"),
        ("DELETE FROM chunks WHERE rowid = 7", "entry 7 of session s is missing"),
    ];
    for (harm, words) in cases {
        let folder = Folder::new();
        let store = folder.open().await.unwrap();
        store.commit(vec![claim("s", 1, 1..=2), append("s", 1, 3..=4), append("s", 1, 5..=6)]).await;
        let in_four_rows = vec![entry(7, 1, &"x".repeat(3500)).into()];
        store.put(Append { entries: in_four_rows, ..append("s", 1, 7..=7) }).await.unwrap();
        folder.tamper(harm);
        assert_damaged(store.entries("s").await, words);
        assert!(store.delete(&id("s")).await.unwrap());
    }
}

#[tokio::test]
async fn damaged_rows_are_reported_and_spoil_no_other_session() {
    let folder = Folder::new();
    let store = folder.open().await.unwrap();
    store.put(furnished("s", 1)).await.unwrap();
    store.post(&id("s"), &cancel(1)).await.unwrap();
    folder.tamper(
        "UPDATE runs SET status = 'lost'; UPDATE prefixes SET prefix = '{';
        UPDATE letters SET letter = ''; UPDATE sessions SET last_seq = 'many'",
    );
    assert_damaged(store.run(&run_id(1)).await, "lost");
    assert_damaged(store.prefix(&prefix("s").hash).await, "EOF");
    assert_damaged(store.letters().await, "EOF");
    let results = store.commit(vec![append("s", 1, 4..=4), claim("t", 1, 1..=1)]).await;
    assert!(matches!(results[..], [Err(Damaged(_)), Ok(())]), "{results:?}");
}

#[tokio::test]
async fn a_full_database_refuses_whole_groups_until_there_is_room() {
    let folder = Folder::new();
    let store = folder.open().await.unwrap();
    let limit = async |pages: u32| {
        let set =
            store.writer.run(move |db| Ok(db.connection.pragma_update(None, "max_page_count", pages)?));
        set.await.unwrap();
    };
    let large =
        Append { entries: vec![entry(1, 1, &"x".repeat(500_000)).into()], ..claim("large", 1, 1..=1) };
    let group = vec![start("small", 1, Running), large];
    limit(40).await;
    for result in store.commit(group.clone()).await {
        assert!(matches!(&result, Err(Unavailable(cause)) if cause.contains("full")), "{result:?}");
    }
    assert_eq!(store.session(&id("small")).await, Ok(None));
    limit(100_000).await;
    assert_eq!(store.commit(group).await, [Ok(()), Ok(())]);
}

#[tokio::test]
async fn reads_do_not_wait_for_the_writer() {
    let folder = Folder::new();
    let store = folder.open().await.unwrap();
    store.put(claim("s", 1, 1..=1)).await.unwrap();
    let rival = Connection::open(folder.file()).unwrap();
    rival.execute_batch("BEGIN IMMEDIATE").unwrap();
    let read = async {
        assert_eq!(store.seqs("s").await.unwrap(), [1]);
        rival.execute_batch("COMMIT").unwrap();
    };
    assert_eq!(tokio::join!(biased; store.put(append("s", 1, 2..=2)), read).0, Ok(()));
}

#[tokio::test]
async fn a_store_does_not_wake_itself() {
    let folder = Folder::new();
    let store = folder.open().await.unwrap();
    let seen = store.watch(0).await;
    store.put(furnished("s", 1)).await.unwrap();
    store.entries("s").await.unwrap();
    assert!(tokio::time::timeout(Duration::from_millis(150), store.watch(seen)).await.is_err());
}

#[tokio::test]
async fn text_of_any_length_is_packed_tightly_and_read_back() {
    for length in (1400..8000).step_by(700) {
        let folder = Folder::new();
        let store = folder.open().await.unwrap();
        let text = "é".repeat(length / 2);
        let part = |seq| Append {
            entries: vec![entry(seq, 1, &text).into()],
            claim: seq == 1,
            ..append("s", 1, seq..=seq)
        };
        let parts: Vec<_> = (1..=400).map(part).collect();
        store.commit(parts.clone()).await;
        assert!(store.read(&id("s"), 2, 3).await.unwrap() == [entry(2, 1, &text), entry(3, 1, &text)]);
        store.close().await.unwrap();
        let size = folder.file().metadata().unwrap().len() as usize;
        // Beyond the empty tables and each entry's envelope, at most a quarter of the file is unused.
        assert!(size < 90_000 + parts.len() * (length + 200) * 4 / 3, "{size} bytes for texts of {length}");
    }
}

/// Deleting makes SQLite move the neighbouring rows, so this deletes interleaved sessions one by one.
#[tokio::test]
async fn deleted_sessions_leave_no_text() {
    let folder = Folder::new();
    let store = folder.open().await.unwrap();
    let mut random = fastrand::Rng::with_seed(7);
    let mut names: Vec<_> = (0..80).map(|n| format!("s{n}")).collect();
    for seq in 1..=6 {
        random.shuffle(&mut names);
        let part = |name: &String| {
            let length = if random.u8(..20) == 0 { 900 } else { random.usize(1..60) };
            let entries = vec![entry(seq, 1, &format!("<said {name}>").repeat(length)).into()];
            let title = Some(format!("<title {name}>").repeat(random.usize(1..8)));
            let append = Append { entries, title, claim: seq == 1, ..append(name, 1, seq..=seq) };
            append.with_run(random.u64(..), Completed)
        };
        assert!(store.commit(names.iter().map(part).collect()).await.iter().all(Result::is_ok));
    }
    let marks_on_disk = |name: &str| {
        let files = paths_under(folder.0.path()).into_iter().filter(|path| path.is_file());
        let bytes = files.map(|path| fs::read(path).unwrap()).collect::<Vec<_>>().concat();
        let text = String::from_utf8_lossy(&bytes);
        ["said", "title"].map(|kind| text.contains(&format!("<{kind} {name}>")))
    };
    assert_eq!(marks_on_disk(&names[0]), [true; 2]);
    for name in &names {
        assert!(store.delete(&id(name)).await.unwrap());
        assert_eq!(marks_on_disk(name), [false; 2], "{name}");
    }
}

#[tokio::test]
async fn a_long_read_elsewhere_puts_erasing_off_without_failing_the_delete() {
    let folder = Folder::new();
    let store = folder.open().await.unwrap();
    store.put(claim("s", 1, 1..=1)).await.unwrap();
    let backup = Connection::open(folder.file()).unwrap();
    backup.execute_batch("BEGIN; SELECT count(*) FROM sessions;").unwrap();
    assert_eq!(store.delete(&id("s")).await, Ok(true));

    let log_bytes = || fs::metadata(folder.file().with_extension("db-wal")).unwrap().len();
    assert!(log_bytes() > 0);
    drop(backup);
    let seen = store.watch(u64::MAX).await;
    while log_bytes() > 0 {
        let _ = tokio::time::timeout(Duration::from_millis(100), store.watch(seen)).await;
    }
}
