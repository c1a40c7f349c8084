use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::json;

use super::rigging::*;
use crate::testing::{calls, say};
use crate::*;

#[derive(Clone, Default)]
struct Censor(Arc<Mutex<Vec<String>>>);

#[async_trait]
impl Hooks for Censor {
    async fn before_run(&self, _: &RunInfo, input: &mut Content) -> Result<(), Refusal> {
        if input.text() == "spam" {
            return Err("no spam".into());
        }
        *input = input.text().decode().to_uppercase().into();
        Ok(())
    }

    async fn before_model(&self, _: &RunInfo, request: &ModelRequest) -> Result<(), Refusal> {
        self.0.lock().push(format!("model {}", round(request)));
        if users(request) == ["OFF TOPIC"] { Err("off topic".into()) } else { Ok(()) }
    }

    async fn after_model(&self, _: &RunInfo, reply: &mut Reply) -> Result<(), Refusal> {
        reply.text = reply.text.replace("1234", "****");
        Ok(())
    }

    fn holds_back_text(&self) -> bool {
        true
    }

    async fn before_tool(&self, _: &CallContext, _: &str, arguments: &Json) -> Result<(), Refusal> {
        assert!(!arguments.as_str().contains("boom"), "a bug in the hook");
        if arguments.as_str().contains("bad") { Err("that is bad".into()) } else { Ok(()) }
    }

    async fn after_tool(&self, _: &CallContext, _: &str, result: &mut ToolResult) {
        result.content = result.content.decode().replace("1234", "****").into();
    }

    async fn after_run(&self, run: &RunInfo, report: &RunReport) {
        self.0.lock().push(format!("{} {}", run.agent, report.status));
    }
}

#[tokio::test]
async fn hooks_can_change_and_refuse_at_every_stage() {
    let (censor, act) = (Censor::default(), Probe::effect());
    let notes = ["1234", "bad", "boom"].map(|note| ("act", json!({"note": note})));
    let model = by_round([calls(notes), say("The pin is 1234.")]);
    let agent = Agent::new(model.clone()).tool(act.clone());
    let system = System::builder().agent(agent).hooks(censor.clone()).in_memory().await.unwrap();

    assert_eq!(system.run("spam").await.err(), Some(Error::new(Code::HookRefused, "no spam")));
    let events = events(system.run("go").await.unwrap()).await;
    let deltas = events.iter().filter_map(|event| match event {
        Event::Content { delta } => Some(delta.as_str()),
        _ => None,
    });
    assert_eq!(deltas.collect::<String>(), "The pin is ****.");
    let request = &model.requests()[1];
    assert_eq!(users(request), ["GO"]);
    let crashed = "Not run, because a check crashed: a bug in the hook";
    assert_eq!(results(request), ["did ****", "Not run: that is bad", crashed]);
    assert_eq!(act.notes(), ["1234"]);
    assert_eq!(settle(&system, "off topic").await.reason, Some(Code::HookRefused));

    system.shutdown().await.unwrap();
    let mut seen = censor.0.lock().clone();
    seen.sort();
    assert_eq!(seen, ["default completed", "default failed", "model 0", "model 0", "model 1"]);
}
