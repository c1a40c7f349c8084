//! Summaries, lists, grants and deletion.

use omni_core::RunStatus::{Cancelled, Completed, Failed, Queued, Running, Waiting};
use omni_core::store::{Append, RunQuery, RunSummary, SessionQuery, SessionSummary};
use omni_core::{Grant, Store, UserId};

use super::samples::*;
use super::{Place, StoreResult};

pub async fn a_session_is_as_recent_as_its_runs(place: &impl Place) -> StoreResult<()> {
    let store = place.open().await?;
    let steps = [
        (claim("s", 1, 1..=2).with_run(1, Running).updated_at(50), 101, 2),
        (append("s", 1, 3..=3), 101, 3),
        (append("s", 1, 4..=4).with_run(1, Running).updated_at(900).with_run(2, Queued), 900, 4),
        (append("s", 1, 5..=5).with_run(2, Cancelled), 900, 5),
    ];
    for (append, updated_at, last_seq) in steps {
        store.put(append).await?;
        let (user, title) = (UserId::default(), String::new());
        let expected = SessionSummary { id: id("s"), user, title, created_at: 101, updated_at, last_seq };
        assert_eq!(store.session(&id("s")).await?.as_ref(), Some(&expected));
        assert_eq!(store.sessions(&SessionQuery { limit: 9, ..SessionQuery::default() }).await?, [expected]);
    }
    Ok(())
}

pub async fn sessions_are_listed_by_time_in_pages(place: &impl Place) -> StoreResult<()> {
    let store = place.open().await?;
    let sessions = [("a", 300), ("b", 200), ("ab", 300), ("B", 300), ("c", 70_000), ("d", 250)];
    for ((session, time), run) in sessions.into_iter().zip(0..) {
        let user = if run % 2 == 0 { "ann" } else { "bob" };
        store.put(start(session, run, Running).updated_at(time).by(user)).await?;
    }
    store.put(append("b", 1, 2..=2).with_run(1, Completed).updated_at(400).by("bob")).await?;

    let lists: [(_, &[&str]); 4] = [
        (None, &["c", "b", "ab", "a", "B", "d"]),
        (Some("ann"), &["c", "ab", "a"]),
        (Some("bob"), &["b", "B", "d"]),
        (Some("an"), &[]),
    ];
    for (user, expected) in lists {
        for limit in [1, 2, 4, usize::MAX] {
            let mut query = SessionQuery { user: user.map(id), after: None, limit };
            for expected in expected.chunks(limit).chain([&[][..]]) {
                let page = store.sessions(&query).await?;
                assert_eq!(page.iter().map(|session| session.id.as_str()).collect::<Vec<_>>(), expected);
                query.after = page.last().map(|session| (session.updated_at, session.id.clone()));
            }
        }
    }
    assert_eq!(store.sessions(&SessionQuery::default()).await?, [], "a limit of 0");
    Ok(())
}

pub async fn runs_are_listed_by_every_filter_in_pages(place: &impl Place) -> StoreResult<()> {
    let store = place.open().await?;
    let statuses = [Queued, Running, Waiting, Completed, Failed, Cancelled];
    let mut all = Vec::new();
    for (index, (session, user)) in (0..).zip([("a", "ann"), ("b", "ann"), ("c", "bob")]) {
        let mut append = claim(session, 1, 1..=1).by(user);
        for (n, status) in (0..24).zip(statuses.into_iter().cycle()) {
            append = append.with_run(n * 3 + index, status).edit_run(|run| {
                run.deadline = (status == Running && n > 1).then_some(1000 - n);
                run.unannounced = n % 5 < 2;
            });
        }
        all.extend(append.runs.clone());
        store.put(append).await?;
    }
    all.sort_by(|a, b| b.id.cmp(&a.id));

    for query in queries() {
        let matches = |run: &&RunSummary| {
            query.user.iter().all(|user| *user == run.user)
                && query.session.iter().all(|session| *session == run.session)
                && query.status.iter().all(|status| *status == run.status)
                && query.due_by.iter().all(|time| run.deadline.is_some_and(|deadline| deadline <= *time))
                && query.unannounced <= run.unannounced
        };
        let expected: Vec<_> = all.iter().filter(matches).cloned().collect();
        let mut query = query.clone();
        for expected in expected.chunks(query.limit).chain([&[][..]]) {
            assert_eq!(store.runs(&query).await?, expected, "{query:?}");
            query.after = expected.last().map(|run| run.id.clone());
        }
    }
    assert_eq!(store.runs(&RunQuery::default()).await?, [], "a limit of 0");
    assert_eq!(store.runs(&RunQuery { limit: usize::MAX, ..RunQuery::default() }).await?, all);
    Ok(())
}

/// Every combination of filters.
fn queries() -> Vec<RunQuery> {
    let choices: [&[fn(&mut RunQuery)]; 5] = [
        &[|query| query.user = Some(id("ann"))],
        &[|query| query.session = Some(id("b")), |query| query.session = Some(id("unknown"))],
        &[
            |query| query.status = Some(Running),
            |query| query.status = Some(Completed),
            |query| query.status = Some(Failed),
        ],
        &[|query| query.due_by = Some(987), |query| query.due_by = Some(u64::MAX)],
        &[|query| query.unannounced = true],
    ];
    let mut queries = vec![RunQuery { limit: 5, ..RunQuery::default() }];
    for filters in choices {
        for query in queries.clone() {
            for filter in filters {
                let mut narrowed = query.clone();
                filter(&mut narrowed);
                queries.push(narrowed);
            }
        }
    }
    queries
}

/// The sizes of the lists by status, deadline and mark that a [`furnished`] session's run is in.
async fn list_sizes(store: &impl Store) -> StoreResult<[usize; 3]> {
    let all = || RunQuery { limit: 9, ..RunQuery::default() };
    Ok([
        store.runs(&RunQuery { status: Some(Running), ..all() }).await?.len(),
        store.runs(&RunQuery { due_by: Some(500), ..all() }).await?.len(),
        store.runs(&RunQuery { unannounced: true, ..all() }).await?.len(),
    ])
}

pub async fn a_summary_replaces_the_last_in_every_list(place: &impl Place) -> StoreResult<()> {
    let store = place.open().await?;
    store.put(furnished("s", 1)).await?;
    assert_eq!(list_sizes(&store).await?, [1, 1, 1]);

    let twice = append("s", 1, 4..=4).with_run(1, Waiting).with_run(1, Completed).edit_run(|run| {
        (run.agent, run.attended, run.created_at, run.first_seq) = ("other".into(), true, 7, 2);
    });
    let last = twice.runs.last().cloned();
    store.put(twice).await?;
    assert_eq!(store.run(&run_id(1)).await?, last);
    assert_eq!(list_sizes(&store).await?, [0, 0, 0]);
    assert_eq!(store.runs(&RunQuery { status: Some(Waiting), limit: 9, ..RunQuery::default() }).await?, []);
    Ok(())
}

pub async fn an_announcement_counts_only_for_its_position(place: &impl Place) -> StoreResult<()> {
    let store = place.open().await?;
    let append = furnished("s", 1);
    let announced = append.runs.first().map(|run| RunSummary { unannounced: false, ..run.clone() });
    store.put(append).await?;
    store.mark_announced(&run_id(1), 2).await?;
    store.mark_announced(&run_id(2), 3).await?;
    assert_eq!(list_sizes(&store).await?, [1, 1, 1]);
    store.mark_announced(&run_id(1), 3).await?;
    assert_eq!(list_sizes(&store).await?, [1, 1, 0]);
    assert_eq!(store.run(&run_id(1)).await?, announced);
    Ok(())
}

pub async fn grants_are_replaced_and_revoked(place: &impl Place) -> StoreResult<()> {
    let store = place.open().await?;
    let (git, ls, bobs) =
        (grant("ann", "bash", "git"), grant("ann", "bash", "ls"), grant("bob", "bash", "git"));
    let raised = Grant { by_operator: true, ..git.clone() };
    store.put(Append { grants: vec![git, ls.clone(), bobs.clone()], ..claim("s", 1, 1..=1) }).await?;
    store.put(Append { grants: vec![raised.clone()], ..append("s", 1, 2..=2) }).await?;
    let mut grants = store.grants(&id("ann")).await?;
    grants.sort_by(|a, b| a.prefix.cmp(&b.prefix));
    assert_eq!(grants, [raised, ls.clone()]);

    assert!(!store.revoke(&id("ann"), "bashg", "it").await?);
    assert!(store.revoke(&id("ann"), "bash", "git").await?);
    assert!(!store.revoke(&id("ann"), "bash", "git").await?);
    assert_eq!(store.grants(&id("ann")).await?, [ls]);
    assert_eq!(store.grants(&id("bob")).await?, [bobs]);
    Ok(())
}

pub async fn deleting_removes_one_session_whole(place: &impl Place) -> StoreResult<()> {
    let store = place.open().await?;
    let user = UserId::default();
    for (session, run) in [("kept", 1), ("gone", 2)] {
        store.put(furnished(session, run)).await?;
        store.post(&id(session), &cancel(run)).await?;
    }
    assert!(store.delete(&id("gone")).await?);
    assert!(!store.delete(&id("gone")).await?);
    assert_eq!(store.session(&id("gone")).await?, None);
    assert_eq!(store.entries("gone").await?, []);
    assert_eq!(store.sessions(&SessionQuery { limit: 9, ..SessionQuery::default() }).await?.len(), 1);

    // A new session of that name inherits nothing.
    store.put(claim("gone", 1, 1..=1)).await?;
    assert_eq!(store.seqs("gone").await?, [1]);
    assert_eq!(store.run(&run_id(2)).await?, None);
    assert_eq!(store.keyed_run(&user, "gone").await?, None);
    assert_eq!(list_sizes(&store).await?, [1, 1, 1]);
    assert_eq!(store.mail().await?, [(id("kept"), cancel(1))]);

    assert_eq!(store.seqs("kept").await?, [1, 2, 3]);
    assert_eq!(store.keyed_run(&user, "kept").await?, Some(keyed("kept", 1)));
    assert_eq!(store.grants(&user).await?.len(), 2, "grants are the user's");
    assert_eq!(store.prefix(&prefix("gone").hash).await?.map(Into::into), Some(prefix("gone")));
    store.put(Append { keys: vec![keyed("gone", 2)], ..start("other", 2, Running) }).await
}
