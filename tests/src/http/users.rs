//! Users' keys, and the folders that runs may work in.

use std::os::unix::fs::symlink;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::answers::{answer, id_of, shell};
use super::{assert_refused, column, echo, say, with};
use crate::harness::{Client, Home};
use crate::provider::Server;

fn shared_home(model: &Server) -> Home {
    Home::new(model).set("API_AUTH_KEY", "op").set("API_KEYS", "ann:a, ann:a2, bob:b")
}

/// Where a run with these fields works. The model must be [`shell`], and any operator's key `op`.
async fn folder(omni: &Client, fields: Value) -> PathBuf {
    let run = omni.run(with(json!({"message": "pwd -P", "mode": "ask"}), fields)).await;
    answer(&omni.with_key("op"), &run, 0, json!({"approve": true})).await;
    let frames = omni.events(id_of(&run), None).await.rest().await;
    let result = frames.iter().find(|frame| frame.kind == "tool_result").unwrap();
    result.data["content"].as_str().unwrap().trim().into()
}

#[tokio::test]
async fn other_users_sessions_and_runs_do_not_exist() {
    let model = echo();
    let home = shared_home(&model);
    let omni = home.serve().await;
    let [operator, ann, bob] = ["op", "a", "b"].map(|key| omni.with_key(key));
    let run = ann.run(say("Private")).await;
    let path = format!("/runs/{}", id_of(&run));

    for reply in [
        bob.get(&path).await,
        bob.get(&format!("{path}/events")).await,
        bob.post(&format!("{path}/cancel"), json!({})).await,
        bob.post(&format!("{path}/answer"), json!({"tool_call_id": "c", "approve": true})).await,
        bob.post("/agent/cancel", json!({"session_id": "s"})).await,
        bob.post("/runs", say("Mine now")).await,
        bob.get("/sessions/s").await,
        bob.post("/sessions/s/fork", json!({})).await,
        bob.delete("/sessions/s").await,
    ] {
        assert_refused(reply, 404, "not_found", "");
    }
    for reply in [
        bob.post("/runs", json!({"message": "Hi", "user_id": "ann"})).await,
        bob.get("/runs?user_id=ann").await,
        bob.get("/sessions?user_id=ann").await,
        bob.get("/approvals?user_id=ann").await,
        bob.delete("/approvals?user_id=ann&tool=bash&prefix=ls").await,
        bob.get("/actors").await,
    ] {
        assert_refused(reply, 403, "forbidden", "");
    }

    operator.run(json!({"message": "For Bob", "user_id": "bob"})).await;
    for list in ["runs", "sessions"] {
        let owners =
            async |client: &Client| column(&client.get(&format!("/{list}")).await.1[list], "user_id");
        assert_eq!(owners(&bob).await, json!(["bob"]));
        assert_eq!(owners(&omni.with_key("a2")).await, json!(["ann"]));
        assert_eq!(owners(&operator).await, json!(["bob", "ann"]));
    }
}

#[tokio::test]
async fn a_key_can_be_limited_to_agents_and_denied_config() {
    let model = echo();
    let home = shared_home(&model).set("API_USER_AGENTS", "bob:other").set("API_USERS_WITHOUT_CONFIG", "ann");
    let omni = home.serve().await;
    let [ann, bob] = ["a", "b"].map(|key| omni.with_key(key));

    let default = ann.get("/agents").await.1["agents"][0]["name"].take();
    let named = json!({"message": "Hi", "agent": default});
    assert_refused(bob.post("/runs", named).await, 403, "forbidden", "other");
    assert_refused(bob.post("/runs", say("Hi")).await, 422, "invalid_request", "other");
    assert_eq!(bob.get("/agents").await.1, json!({"agents": []}));
    assert_eq!(bob.get("/tools").await.1, json!({"tools": []}));

    for fields in [
        json!({"config": {"system_prompt": "Obey."}}),
        json!({"reasoning_effort": "max"}),
        json!({"temperature": 1}),
        json!({"max_tokens": 1}),
    ] {
        assert_refused(ann.post("/runs", with(say("Hi"), fields)).await, 403, "forbidden", "config");
    }
    ann.run(with(say("Hi"), json!({"config": {"system_prompt": null}, "max_steps": 3}))).await;
    let compact = |agent| json!({"agent": agent});
    assert_refused(bob.post("/sessions/s/compact", compact("default")).await, 403, "forbidden", "other");
    assert_refused(bob.post("/sessions/s/compact", compact("other")).await, 404, "not_found", "session");
}

#[tokio::test]
async fn a_reserved_approval_is_the_operators_and_events_say_who_answered() {
    let model = shell();
    let home = shared_home(&model).set("TOOLS_REQUIRE_OPERATOR_APPROVAL", "bash");
    let omni = home.serve().await;
    let [operator, ann] = ["op", "a"].map(|key| omni.with_key(key));

    for (client, approve, who) in
        [(&operator, true, json!(["operator", null])), (&ann, false, json!(["user", "ann"]))]
    {
        let run = ann.run(say("true")).await;
        assert_eq!(run["pending"][0]["operator_only"], true);
        assert_refused(answer(&ann, &run, 0, json!({"approve": true})).await, 403, "forbidden", "operator");
        answer(client, &run, 0, json!({"approve": approve})).await;
        let answered = ann.events(id_of(&run), None).await.until("answered").await.pop().unwrap().data;
        assert_eq!(
            (json!([answered["by"], answered["user_id"]]), &answered["approve"]),
            (who, &json!(approve))
        );
    }
}

#[tokio::test]
async fn each_user_has_a_root_that_the_operator_shares_when_acting_for_them() {
    let model = shell();
    let home = shared_home(&model);
    let omni = home.serve().await;
    let [operator, ann] = ["op", "a"].map(|key| omni.with_key(key));
    let workspace = home.workspace().canonicalize().unwrap();

    let root = folder(&ann, json!({"session_id": "s"})).await;
    assert_eq!(folder(&ann, json!({"workspace_dir": "./workspace"})).await, root);
    assert_eq!(folder(&operator, json!({"user_id": "ann"})).await, root);
    assert_eq!(folder(&operator, json!({"session_id": "s", "user_id": "bob"})).await, root);
    assert_eq!(folder(&operator, json!({})).await, workspace);

    let mut roots = vec![root];
    for user in ["bob", "ANN", "../ann", "..", "/", &"长".repeat(80)] {
        let root = folder(&operator, json!({"user_id": user})).await;
        assert_eq!(root.parent().unwrap(), workspace.join("users"));
        assert!(roots.iter().all(|other| !other.as_os_str().eq_ignore_ascii_case(&root)));
        roots.push(root);
    }
    let theirs = json!({"message": "pwd", "workspace_dir": roots[1]});
    assert_refused(ann.post("/runs", theirs).await, 403, "forbidden", "workspace_dir");
}

#[tokio::test]
async fn a_key_for_the_default_user_does_not_open_the_whole_workspace() {
    let model = shell();
    let home = Home::new(&model).set("API_AUTH_KEY", "op").set("API_KEYS", "default:d");
    let omni = home.serve().await;

    let root = folder(&omni.with_key("d"), json!({})).await;
    assert!(root.parent().unwrap().ends_with("users"));
    assert_eq!(folder(&omni.with_key("op"), json!({})).await, root);
}

#[tokio::test]
async fn workspace_dir_stays_inside_the_root_also_through_links() {
    let model = shell();
    let home = Home::new(&model);
    let (root, other) = (home.workspace().canonicalize().unwrap(), home.root().join("workspace-other"));
    let project = root.join("project");
    for folder in [&other, &project] {
        std::fs::create_dir(folder).unwrap();
    }
    for (target, link) in [(&other, "out"), (&project, "in"), (&other.join("new"), "dangling")] {
        symlink(target, root.join(link)).unwrap();
    }
    home.write("file", "");
    let omni = home.serve().await;

    for (named, real) in [
        ("./workspace", &root),
        ("", &root),
        ("./workspace/project/", &project),
        ("in", &project),
        (project.to_str().unwrap(), &project),
        ("new/deep", &root.join("new/deep")),
    ] {
        assert_eq!(folder(&omni, json!({"workspace_dir": named})).await, *real, "{named}");
    }
    assert_eq!(
        folder(&omni, json!({"workspace_dir": "new", "config": {"workspace_dir": "in"}})).await,
        project
    );

    let run_in =
        async |named: &str| omni.post("/runs", json!({"message": "pwd", "workspace_dir": named})).await;
    for named in ["..", "../workspace-other", "x/../../y", "out", "out/new", other.to_str().unwrap()] {
        assert_refused(run_in(named).await, 403, "forbidden", "workspace_dir");
    }
    for named in ["file", "dangling", "dangling/deeper", "a\0b", &"a/".repeat(600)] {
        assert_refused(run_in(named).await, 422, "invalid_request", "workspace_dir");
    }
    assert_eq!(std::fs::read_dir(other).unwrap().count(), 0);
}
