//! The blocking route, the run body, and the routes that describe the server.

use reqwest::Method;
use serde_json::json;

use super::{assert_refused, column, echo, say, with};
use crate::harness::{Client, Home};
use crate::provider::{Server, Step};

#[tokio::test]
async fn the_blocking_route_gives_the_answer_and_flat_logs() {
    let model = Server::script([
        Step::call("read_file", json!({"path": "a.txt"})).thinking("Look first.").usage(10, 2),
        Step::call("read_file", json!({"path": "missing.txt"})).usage(20, 3),
        Step::text("It says hello.").usage(30, 4),
    ]);
    let home = Home::new(&model);
    home.write("a.txt", "hello");
    let omni = home.serve().await;

    let body = omni.run(with(say("Read"), json!({"workspace_dir": "./workspace", "max_steps": 150}))).await;
    let expected = json!({
        "success": true, "message": "It says hello.", "steps": 3, "session_id": "s",
        "requires_input": false, "input_request": null,
    });
    assert_eq!(with(body.clone(), expected), body);
    let logs = &body["logs"];
    let round = ["step", "llm_response", "tool_call", "tool_result"];
    assert_eq!(column(logs, "type"), json!([&round[..], &round, &round[..2], &["completion"]].concat()));
    assert_eq!(logs[0]["max_steps"], 50, "the request's limit is clamped");
    let reply = json!({
        "type": "llm_response", "thinking": "Look first.", "content": "", "has_tool_calls": true,
        "tool_count": 1, "input_tokens": 10, "output_tokens": 2, "cost_usd": null,
        "usage": {
            "input_tokens": 10, "output_tokens": 2, "total_tokens": 12,
            "cache_read_tokens": 0, "cache_write_tokens": 0, "reasoning_tokens": 0,
        },
    });
    assert_eq!(logs[1], reply);
    assert_eq!(logs[2]["arguments"], json!({"path": "a.txt"}));
    assert!(logs[3]["content"].as_str().unwrap().contains("hello") && logs[3]["error"].is_null());
    assert!(logs[7]["error"].is_string() && logs[7]["content"].is_null() && logs[7]["success"] == false);
    assert_eq!(logs[10]["total_tokens"], 69);
    model.assert_finished();
}

#[tokio::test]
async fn a_failed_run_is_a_200_without_success() {
    let model = Server::script([Step::error(400, "No thanks"), Step::call("ls", json!({}))]);
    let home = Home::new(&model);
    let omni = home.serve().await;

    let limit = json!({"message": "Go", "max_steps": 9, "config": {"max_steps": 1}});
    for (request, reason, entry) in
        [(say("Go"), "model_rejected", "error"), (limit, "max_steps_reached", "max_steps_reached")]
    {
        let body = omni.run(request).await;
        assert_eq!(
            json!([body["success"], body["status"], body["reason"]]),
            json!([false, "failed", reason])
        );
        assert_eq!(body["logs"].as_array().unwrap().last().unwrap()["type"], entry);
    }
}

#[tokio::test]
async fn nulls_unknown_fields_text_blocks_and_a_byte_order_mark_are_accepted() {
    let model = echo();
    let home = Home::new(&model);
    let omni = home.serve().await;

    let mut body =
        json!({"message": "Hi", "use_team": false, "ralph": false, "num_history_runs": 3, "x": [{}]});
    for field in "session_id user_id agent on_busy mode max_steps budget workspace_dir context".split(' ') {
        body[field] = json!(null);
    }
    body["config"] = json!({"mcp_config_path": null, "enable_rag": false, "token_limit": 5});
    body["output_schema"] = json!(null);
    assert_eq!(omni.run(body).await["message"], "re: Hi");

    let blocks = json!([{"type": "text", "text": "One"}, {"type": "text", "text": "两"}]);
    assert_eq!(omni.run(json!({"message": blocks})).await["message"], "re: One\n\n两");

    let saved = omni.request(Method::POST, "/agents/run").body("\u{feff}{\r\n \"message\": \"Hi\"\r\n}\r\n");
    let (_, body) = Client::send(saved.header("content-type", "Application/JSON; charset=UTF-8")).await;
    assert_eq!(body["message"], "re: Hi");
}

#[tokio::test]
async fn a_bad_or_unsupported_request_is_told_why_and_starts_nothing() {
    let model = echo();
    let home = Home::new(&model);
    let omni = home.serve().await;

    for (fields, mention) in [
        (json!({"message": null}), "message"),
        (json!({"message": "  "}), "empty"),
        (json!({"message": [{"type": "text"}]}), "missing field `text`"),
        (json!({"use_team": true}), "use_team"),
        (json!({"output_schema": {"type": "thing"}}), "output_schema"),
        (json!({"reasoning_effort": "utmost"}), "`xhigh`"),
        (json!({"temperature": 3}), "temperature"),
        (json!({"config": {"max_tokens": 0}}), "output limit"),
        (json!({"ralph": {}}), "ralph"),
        (json!({"config": {"enable_rag": true}}), "enable_rag"),
        (json!({"config": {"base_tools_filter": ["nope"]}}), "nope"),
        (json!({"agent": "nobody"}), "nobody"),
        (json!({"on_busy": "shout"}), "`queue`"),
        (json!({"max_steps": 0}), "max_steps"),
        (json!({"budget": {"max_tokens": -1}}), "budget.max_tokens"),
        (json!({"session_id": ""}), "session_id"),
    ] {
        assert_refused(omni.post("/runs", with(say("Hi"), fields)).await, 422, "invalid_request", mention);
    }
    for path in ["/team/run", "/hub/run", "/knowledge/search"] {
        assert_refused(omni.post(path, say("Hi")).await, 422, "invalid_request", "not supported");
    }
    let mcp = with(say("Hi"), json!({"config": {"mcp_config_path": "mcp.json"}}));
    assert_refused(omni.post("/runs", mcp).await, 403, "forbidden", "mcp_config_path");

    let texts: [(&[u8], _); 4] = [
        (b"{\"message\":", "not valid JSON"),
        (b"[\"Hi\"]", "object"),
        (b"{\"\xff", "UTF-8"),
        (b"", "message"),
    ];
    for (text, mention) in texts {
        let request = omni.request(Method::POST, "/runs").header("content-type", "application/json");
        assert_refused(Client::send(request.body(text)).await, 422, "invalid_request", mention);
    }
    assert_eq!(omni.get("/runs").await.1["runs"], json!([]));
}

#[tokio::test]
async fn config_sets_the_prompt_and_the_tools() {
    let model = echo();
    let home = Home::new(&model);
    let omni = home.serve().await;

    let config = json!({"system_prompt": "Be brief.", "base_tools_filter": ["ls"]});
    omni.run(json!({"message": "Hi", "config": config})).await;
    omni.run(json!({"message": "Hi", "config": {"enable_base_tools": false}})).await;
    let requests = model.requests();
    assert_eq!((requests[0].system.as_str(), &requests[0].tools[..]), ("Be brief.", &["ls".to_owned()][..]));
    assert!(requests[1].tools.is_empty());
}

#[tokio::test]
async fn the_server_describes_itself() {
    let model = echo();
    let home = Home::new(&model);
    let omni = home.serve().await;
    let outside = async |path| Client::send(omni.outside_api(Method::GET, path)).await;

    for path in ["/health", "/api/v1/health"] {
        assert_eq!(outside(path).await, (200, json!({"status": "healthy"})));
    }
    let (_, index) = outside("/").await;
    assert_eq!(json!([index["status"], index["endpoints"]["tools"]]), json!(["running", "/api/v1/tools/"]));

    let (_, tools) = omni.get("/tools/").await;
    assert_eq!(omni.get("/tools").await.1, tools);
    let read_file =
        tools["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == "read_file").unwrap();
    assert!(
        read_file["description"].is_string() && read_file["parameters"]["properties"]["path"].is_object()
    );

    let (_, agents) = omni.get("/agents").await;
    assert_eq!(agents["agents"][0]["tools"], column(&tools["tools"], "name"));
    let (_, actors) = omni.get("/actors").await;
    assert_eq!(json!([actors["kind"], actors["restarts"]]), json!(["system", 0]));
    assert!(column(&actors["children"], "kind").as_array().unwrap().contains(&json!("journal")));

    for path in ["/nothing", "/api/v1/nothing", "/api/v1/runs/a/b"] {
        assert_refused(outside(path).await, 404, "not_found", "route");
    }
    assert_refused(omni.get("/runs/run_0").await, 404, "not_found", "run_0");
    assert_refused(omni.get("/runs/%FF").await, 422, "invalid_request", "UTF-8");
    assert_refused(omni.get("/agent/run").await, 405, "invalid_request", "GET");
    let wrong_method = omni.request(Method::GET, "/agent/run").send().await.unwrap();
    assert_eq!(wrong_method.headers()["allow"], "POST");
}

#[tokio::test]
async fn the_prefix_can_be_changed() {
    let model = echo();
    let home = Home::new(&model).set("API_V1_PREFIX", "docs/");
    let omni = home.serve().await;

    let (_, body) = Client::send(omni.outside_api(Method::POST, "/docs/agent/run").json(&say("Hi"))).await;
    assert_eq!(body["message"], "re: Hi");
    assert_eq!(omni.get("/runs").await.0, 404);
}
