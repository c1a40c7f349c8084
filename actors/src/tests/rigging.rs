//! What the tests of the system share.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::watch;

use crate::*;

pub(super) async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), work).await.expect("the event did not come")
}

/// For state that nothing announces.
pub(super) async fn eventually<T>(mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    soon(async {
        loop {
            if let Some(found) = probe().await {
                return found;
            }
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    })
    .await
}

pub(super) fn session() -> SessionId {
    "s".parse().unwrap()
}

pub(super) fn message(text: &str) -> Request {
    Request::new(text).session(&session())
}

pub(super) async fn system_of(agent: Agent) -> System {
    System::builder().agent(agent).in_memory().await.unwrap()
}

pub(super) async fn settle(system: &System, request: impl Into<Request>) -> RunReport {
    soon(system.run(request).await.unwrap().settle()).await.unwrap()
}

pub(super) async fn events(mut run: Run) -> Vec<Event> {
    let mut events = Vec::new();
    while let Some(event) = soon(run.next()).await.unwrap() {
        events.push(event);
    }
    events
}

/// Replies by the number of replies since the last user message; the last one repeats.
pub(super) fn by_round(replies: impl IntoIterator<Item = Reply>) -> testing::ScriptedModel {
    let replies: Vec<_> = replies.into_iter().collect();
    testing::ScriptedModel::from_fn(move |request| Ok(replies[round(request).min(replies.len() - 1)].clone()))
}

pub(super) fn round(request: &ModelRequest) -> usize {
    let turn = request.messages.iter().rev().take_while(|message| !matches!(message, Message::User(_)));
    turn.filter(|message| matches!(message, Message::Assistant(_))).count()
}

pub(super) fn results(request: &ModelRequest) -> Vec<String> {
    let results = request.messages.iter().filter_map(|message| match message {
        Message::Tool(result) => Some(result.content.to_string()),
        _ => None,
    });
    results.collect()
}

pub(super) fn users(request: &ModelRequest) -> Vec<String> {
    let users = request.messages.iter().filter_map(|message| match message {
        Message::User(content) => Some(content.text().to_string()),
        _ => None,
    });
    users.collect()
}

/// A tool that notes each call's `note`. A call with `"hold": true` then waits to be released.
#[derive(Clone)]
pub(super) struct Probe {
    spec: ToolSpec,
    traits: ToolTraits,
    notes: Arc<Mutex<Vec<String>>>,
    holding: watch::Sender<usize>,
    released: watch::Sender<bool>,
}

struct Holding(watch::Sender<usize>);

impl Drop for Holding {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

impl Probe {
    pub(super) fn new(name: &str, traits: ToolTraits) -> Self {
        let spec =
            ToolSpec { name: name.into(), description: "A probe".into(), parameters: Json::empty_object() };
        Self {
            spec,
            traits,
            notes: Arc::default(),
            holding: Default::default(),
            released: Default::default(),
        }
    }

    /// Named `act`, and not repeatable.
    pub(super) fn effect() -> Self {
        Self::new("act", ToolTraits::default())
    }

    pub(super) fn notes(&self) -> Vec<String> {
        self.notes.lock().clone()
    }

    pub(super) async fn holding(&self, calls: usize) {
        soon(self.holding.subscribe().wait_for(|count| *count == calls)).await.unwrap();
    }

    pub(super) async fn hold(&self) {
        self.holding.send_modify(|count| *count += 1);
        let _holding = Holding(self.holding.clone());
        self.released.subscribe().wait_for(|released| *released).await.unwrap();
    }

    pub(super) fn release(&self) {
        self.released.send_replace(true);
    }
}

#[async_trait]
impl Tool for Probe {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn traits(&self) -> ToolTraits {
        self.traits
    }

    fn command(&self, arguments: &Json) -> Option<String> {
        arguments.to::<Value>().ok()?["note"].as_str().map(str::to_owned)
    }

    async fn call(&self, arguments: &Json, _: &CallContext) -> Result<ToolOutput, ToolError> {
        let note = self.command(arguments).unwrap_or_default();
        self.notes.lock().push(note.clone());
        if arguments.to::<Value>()?["hold"] == true {
            self.hold().await;
        }
        Ok(format!("did {note}").into())
    }
}
