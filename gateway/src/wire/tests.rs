use omni_agent::{AgentPath, Event, RunReport, RunStatus, Usage};
use serde_json::{Value, json};

use super::*;

#[test]
fn a_childs_end_is_wrapped_so_that_it_ends_no_stream() {
    let report = RunReport {
        run_id: "r".parse().unwrap(),
        session_id: "s".parse().unwrap(),
        status: RunStatus::Completed,
        message: "Found.".into(),
        reason: None,
        steps: 2,
        usage: Usage::default(),
        cost_usd: None,
        pending: Vec::new(),
        output: None,
    };
    let (path, event) = (AgentPath::ROOT.child(7), Box::new(Event::Ended(report)));
    let mut line = Vec::new();
    write_event(&mut line, &Event::Child { agent: "scout".into(), path, event });

    let done = json!({"type": "done", "data": {"message": "Found.", "steps": 2, "reason": "completed"}});
    let wrapped = json!({"type": "child", "data": {"agent": "scout", "path": "/7", "event": done}});
    assert_eq!(serde_json::from_slice::<Value>(&line).unwrap(), wrapped);
}

#[test]
fn any_timestamp_can_be_written() {
    assert_eq!(
        json!([Time(1500), Time(u64::MAX)]),
        json!(["1970-01-01T00:00:01.500Z", "9999-12-31T23:59:59.999Z"])
    );
}
