//! Writing and reading journals.

use omni_core::RunStatus::{Completed, Running};
use omni_core::store::StoreError::{Duplicate, Stale, Unavailable};
use omni_core::store::{Append, RunQuery, SessionQuery};
use omni_core::{AgentPath, Entry, Json, Prefix, Record, RunSpec, Seq, Store, ToolSpec, UserId};

use super::samples::*;
use super::{Place, StoreResult};

pub async fn entries_come_back_as_written(place: &impl Place) -> StoreResult<()> {
    let store = place.open().await?;
    let context = Json::parse(r#"{"z": 1.50, "a": [1e400, "\u0000"]}"#).ok();
    let spec = RunSpec { context, ..RunSpec::default() };
    let entries = [
        entry(1, 1, "line\nbreak\r\n \"quoted\" \0 \u{2028} 日本語 🦀"),
        Entry { run: run_id(9), ..entry(2, 1, &"long ".repeat(400_000)) },
        Entry { agent: AgentPath::ROOT.child(2), record: Record::Accepted(spec.into()), ..entry(3, 1, "") },
    ];
    store.put(Append { entries: entries.clone().map(Into::into).into(), ..claim("s", 1, 1..=3) }).await?;
    assert!(store.entries("s").await? == entries);
    assert_eq!(store.entries("unknown").await?, []);
    assert_eq!(store.commit(Vec::new()).await, []);
    Ok(())
}

pub async fn every_range_can_be_read(place: &impl Place) -> StoreResult<()> {
    let store = place.open().await?;
    for part in [claim("s", 1, 1..=3), claim("t", 1, 1..=9), append("s", 1, 4..=4), append("s", 1, 5..=7)] {
        store.put(part).await?;
    }
    let bounds = || (0..=9).chain([Seq::MAX]);
    for (first, last) in bounds().flat_map(|first| bounds().map(move |last| (first, last))) {
        let expected: Vec<_> = (first.max(1)..=last.min(7)).map(|seq| entry(seq, 1, "s")).collect();
        assert_eq!(store.read(&id("s"), first, last).await?, expected, "{first} to {last}");
    }
    Ok(())
}

pub async fn an_append_must_follow_the_stored_entries(place: &impl Place) -> StoreResult<()> {
    let store = place.open().await?;
    assert_eq!(store.put(append("s", 1, 1..=2)).await, Err(Stale), "only a claim creates a session");
    assert_eq!(store.put(claim("s", 1, 2..=3)).await, Err(Stale), "a session starts at 1");
    assert_eq!(store.session(&id("s")).await?, None);
    store.put(claim("s", 1, 1..=2)).await?;

    let mut with_gap = append("s", 1, 3..=5);
    with_gap.entries.remove(1);
    let empty = Append { entries: Vec::new(), ..append("s", 1, 3..=3) };
    for wrong in [append("s", 1, 2..=3), append("s", 1, 4..=4), claim("s", 2, 4..=4), with_gap, empty] {
        assert_eq!(store.put(wrong).await, Err(Stale));
    }
    store.put(append("s", 1, 3..=3)).await?;
    assert_eq!(store.seqs("s").await?, [1, 2, 3]);
    Ok(())
}

pub async fn epochs_fence_appends(place: &impl Place) -> StoreResult<()> {
    let store = place.open().await?;
    store.put(claim("s", 2, 1..=1).with_run(1, Running)).await?;
    for wrong in [claim("s", 1, 2..=2), claim("s", 2, 2..=2), append("s", 1, 2..=2), append("s", 3, 2..=2)] {
        assert_eq!(store.put(wrong).await, Err(Stale));
    }
    store.put(claim("s", 5, 2..=2)).await?;
    assert_eq!(store.put(append("s", 2, 3..=3)).await, Err(Stale));
    store.put(append("s", 5, 3..=3)).await
}

pub async fn sending_an_append_again_changes_nothing(place: &impl Place) -> StoreResult<()> {
    let store = place.open().await?;
    let parts = vec![furnished("s", 1), append("s", 1, 4..=5).with_run(1, Completed)];
    assert_eq!(store.commit(parts.clone()).await, [Ok(()), Ok(())]);
    for part in &parts {
        assert!(matches!(store.put(part.clone()).await, Ok(()) | Err(Stale)));
        assert_eq!(store.seqs("s").await?, [1, 2, 3, 4, 5]);
        assert_eq!(store.run(&run_id(1)).await?.as_ref(), parts[1].runs.first());
    }
    Ok(())
}

pub async fn a_refusal_spoils_nothing_else_in_its_group(place: &impl Place) -> StoreResult<()> {
    let store = place.open().await?;
    let group = vec![
        start("a", 1, Running),
        append("a", 1, 3..=3),
        furnished("b", 2).with_run(1, Completed),
        append("b", 1, 4..=4),
        append("a", 1, 2..=3),
        start("c", 3, Running),
    ];
    assert_eq!(store.commit(group).await, [Ok(()), Err(Stale), Err(Duplicate), Err(Stale), Ok(()), Ok(())]);
    assert_eq!(store.seqs("a").await?, [1, 2, 3]);
    assert_eq!(store.seqs("c").await?, [1]);
    assert_eq!(store.run(&run_id(1)).await?.map(|run| run.status), Some(Running));

    assert_eq!(store.entries("b").await?, []);
    assert_eq!(store.session(&id("b")).await?, None);
    assert_eq!(store.run(&run_id(2)).await?, None);
    assert_eq!(store.prefix(&prefix("b").hash).await?, None);
    assert_eq!(store.keyed_run(&UserId::default(), "b").await?, None);
    assert_eq!(store.grants(&UserId::default()).await?, []);
    Ok(())
}

pub async fn runs_and_keys_belong_to_one_session(place: &impl Place) -> StoreResult<()> {
    let store = place.open().await?;
    let with_key = |session, run| Append { keys: vec![keyed("k", run)], ..start(session, run, Running) };
    store.put(with_key("a", 1).by("ann")).await?;
    assert_eq!(store.put(start("b", 1, Running)).await, Err(Duplicate));
    assert_eq!(store.put(with_key("b", 2).by("ann")).await, Err(Duplicate));
    assert_eq!(store.put(start("b", 2, Running).edit_run(|run| run.session = id("a"))).await, Err(Duplicate));
    store.put(with_key("b", 2).by("bob")).await?;
    store.put(Append { keys: vec![keyed("k", 3)], ..append("a", 1, 2..=2) }).await?;

    assert_eq!(store.keyed_run(&id("ann"), "k").await?, Some(keyed("k", 1)), "the first use stands");
    assert_eq!(store.keyed_run(&id("bob"), "k").await?, Some(keyed("k", 2)));
    assert_eq!(store.keyed_run(&id("ann"), "K").await?, None);
    Ok(())
}

pub async fn a_session_keeps_its_user_and_title(place: &impl Place) -> StoreResult<()> {
    let store = place.open().await?;
    store.put(Append { title: Some("First".into()), ..claim("s", 1, 1..=1).by("ann") }).await?;
    let keys = vec![keyed("k", 1)];
    store.put(Append { title: Some("Second".into()), keys, ..claim("s", 2, 2..=2).by("bob") }).await?;
    let session = store.session(&id("s")).await?;
    assert_eq!(session.map(|session| (session.user, session.title)), Some((id("ann"), "First".into())));
    assert_eq!(store.keyed_run(&id("ann"), "k").await?, Some(keyed("k", 1)));
    assert_eq!(store.keyed_run(&id("bob"), "k").await?, None);
    Ok(())
}

pub async fn prefixes_are_stored_once(place: &impl Place) -> StoreResult<()> {
    let store = place.open().await?;
    let tool = ToolSpec { name: "ls".into(), description: "Lists".into(), parameters: Json::empty_object() };
    let first = Prefix::new("Be brief.".into(), vec![tool]);
    let second = Prefix { system: "Another text".into(), ..first.clone() };
    assert_eq!(store.prefix(&first.hash).await?, None);
    for (session, prefixes) in [("a", vec![&first, &second]), ("b", vec![&second])] {
        let prefixes = prefixes.into_iter().map(|prefix| prefix.clone().into()).collect();
        store.put(Append { prefixes, ..claim(session, 1, 1..=1) }).await?;
        assert_eq!(store.prefix(&first.hash).await?.as_ref(), Some(&first));
    }
    Ok(())
}

pub async fn names_stay_apart_whatever_they_hold(place: &impl Place) -> StoreResult<()> {
    let store = place.open().await?;
    let longest = "é".repeat(omni_core::MAX_ID_BYTES / 2);
    let names = ["a", "A", "a ", "a:b", "a/../b", "a%", "*", "1", "01", "'; DROP TABLE runs; --", &longest];
    for (name, run) in names.into_iter().zip(1..) {
        let keys = vec![keyed("b\0c", run)];
        store.put(Append { keys, ..start(name, run, Running).by(name) }).await?;
    }
    for (name, run) in names.into_iter().zip(1..) {
        assert_eq!(store.entries(name).await?, [entry(1, 1, name)]);
        assert_eq!(store.keyed_run(&id(name), "b\0c").await?, Some(keyed("b\0c", run)));
        assert_eq!(store.keyed_run(&id(name), "b").await?, None);
        let sessions = store.sessions(&SessionQuery { user: Some(id(name)), after: None, limit: 9 }).await?;
        let runs = store.runs(&RunQuery { session: Some(id(name)), limit: 9, ..RunQuery::default() }).await?;
        assert_eq!((sessions.len(), runs.len()), (1, 1), "{name}");
        assert!(store.delete(&id(name)).await?);
    }
    Ok(())
}

pub async fn a_closed_store_fails_every_call(place: &impl Place) -> StoreResult<()> {
    let store = place.open().await?;
    store.put(furnished("s", 1)).await?;
    store.close().await?;
    let (session, user) = (id("s"), UserId::default());
    let errors = [
        store.put(append("s", 1, 4..=4)).await.err(),
        store.entries("s").await.err(),
        store.prefix("hash").await.err(),
        store.session(&session).await.err(),
        store.sessions(&SessionQuery::default()).await.err(),
        store.run(&run_id(1)).await.err(),
        store.runs(&RunQuery::default()).await.err(),
        store.keyed_run(&user, "s").await.err(),
        store.orphans().await.err(),
        store.delete(&session).await.err(),
        store.post(&session, &cancel(1)).await.err(),
        store.letters().await.err(),
        store.remove_letter(1).await.err(),
        store.grants(&user).await.err(),
        store.revoke(&user, "bash", "s").await.err(),
        store.mark_announced(&run_id(1), 3).await.err(),
        store.close().await.err(),
    ];
    assert!(errors.iter().all(|error| matches!(error, Some(Unavailable(_)))), "{errors:?}");
    Ok(())
}
