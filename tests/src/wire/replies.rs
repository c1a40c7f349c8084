use futures_util::future::join_all;
use omni_core::{
    AssistantMessage, CallId, Code, Deltas, Finish, Json, Message, Model, ToolCall, ToolMessage,
};
use omni_models::Provider;
use serde_json::json;
use tokio::sync::mpsc;

use super::{hello, outcome, request};
use crate::provider::{Call, Gate, Server, Step};

struct Forward(mpsc::UnboundedSender<String>);

impl Deltas for Forward {
    fn text(&self, delta: &str) {
        self.0.send(format!("text {delta}")).unwrap();
    }

    fn thinking(&self, delta: &str) {
        self.0.send(format!("thinking {delta}")).unwrap();
    }
}

#[tokio::test]
async fn deltas_arrive_while_the_reply_is_open() {
    let gate = Gate::new();
    let server = Server::script([Step::text("abcd").thinking("hm").chunks(2).usage(7, 3).hold(&gate, 3)]);
    let provider = Provider::new(server.endpoint()).unwrap();
    let (sender, mut deltas) = mpsc::unbounded_channel();
    let forward = Forward(sender);
    let (reply, ()) = tokio::join!(provider.reply(hello(), &forward), async {
        for expected in ["thinking h", "thinking m", "text ab"] {
            assert_eq!(deltas.recv().await.unwrap(), expected);
        }
        gate.release();
    });
    let reply = reply.unwrap();
    assert_eq!((reply.text.as_str(), reply.usage.input_tokens, reply.usage.output_tokens), ("abcd", 7, 3));
    assert_eq!(provider.info().name, "openai/scripted");
}

#[tokio::test]
async fn calls_and_reasoning_make_the_round_trip() {
    let first = Step::call("read", json!({"path": "é\n"})).and_call(Call::new("ls", json!({})));
    let server = Server::script([first.thinking("I \"should\" look").chunks(3), Step::text("Done")]);
    let provider = Provider::new(server.endpoint()).unwrap();
    let reply = provider.reply(hello(), &()).await.unwrap();

    let calls = reply.calls.into_iter().enumerate().map(|(index, call)| ToolCall {
        id: CallId::of(1, index),
        provider_id: Some(call.id.into()),
        name: call.name,
        arguments: Json::parse(&call.arguments).unwrap(),
        opaque: call.opaque,
    });
    let calls: Vec<_> = calls.collect();
    let results = calls.clone().into_iter().map(|ToolCall { id, provider_id, name, arguments, .. }| {
        Message::Tool(ToolMessage { media: Vec::new(),
            id,
            provider_id,
            name,
            success: true,
            content: arguments.as_str().into(),
        })
    });
    let (model, thinking) = (provider.info().name.clone(), reply.thinking.into());
    let assistant = AssistantMessage { model, thinking, calls, opaque: reply.opaque, ..Default::default() };
    let history = [Message::User("Hello".into()), Message::Assistant(assistant)].into_iter().chain(results);

    assert_eq!(provider.reply(request(history.collect()), &()).await.unwrap().text, "Done");
    server.assert_finished();
    let sent = &server.requests()[1];
    assert_eq!((sent.system.as_str(), sent.round()), ("Be brief.", 1));
    assert_eq!(sent.results(), [r#"{"path":"é\n"}"#, "{}"]);
}

#[tokio::test]
async fn odd_calls_are_passed_on_as_they_came() {
    let calls = [
        Call::raw("f", "{}").no_id().no_index(),
        Call::raw("g", "").id("").index(0),
        Call::raw("h", r#"{"cut"#).id("x").index(0),
    ];
    let step = Step::calls(calls).chunks(2).finish("length").no_usage();
    for step in [step.clone(), step.unstreamed()] {
        let reply = outcome(step).await.unwrap();
        let calls: Vec<_> = reply.calls.iter().map(|c| [&c.id, &c.name, &c.arguments]).collect();
        assert_eq!(calls, [["", "f", "{}"], ["", "g", ""], ["x", "h", r#"{"cut"#]]);
        assert_eq!((reply.finish, reply.usage.total()), (Finish::Length, 0));
    }
}

#[tokio::test]
async fn text_sent_a_byte_at_a_time_is_unchanged() {
    assert_eq!(outcome(Step::text("你好 🦀").chunks(2).bytewise()).await.unwrap().text, "你好 🦀");
}

#[tokio::test]
async fn a_reply_that_breaks_off_may_be_retried() {
    let call = || Step::call("write", json!({"path": "a.txt"})).chunks(4);
    let steps = [0, 2].into_iter().flat_map(|frames| {
        [call().end_after(frames), call().reset_after(frames), call().error_after(frames, 503, "Overloaded")]
    });
    for step in steps.chain([Step::events(["[DONE]"]), Step::events([r#"{"choices":"#])]) {
        let error = outcome(step).await.unwrap_err();
        assert_eq!((error.error.code, error.transient), (Code::ModelFailed, true), "{error}");
    }
}

#[tokio::test]
async fn a_finished_reply_survives_the_loss_of_its_tail() {
    for step in [Step::text("hi").end_after(2), Step::text("hi").reset_after(2)] {
        assert_eq!(outcome(step).await.unwrap().text, "hi");
    }
}

#[tokio::test]
async fn replies_at_the_same_time_do_not_mix() {
    const REPLIES: usize = 50;
    let gate = Gate::new();
    let held = gate.clone();
    let server = Server::respond(move |request| Step::text(request.last_user()).chunks(3).hold(&held, 1));
    let provider = Provider::new(server.endpoint()).unwrap();
    let questions: Vec<_> = (0..REPLIES).map(|n| format!("{n} is number {n}")).collect();
    let replies =
        questions.iter().map(|text| provider.reply(request(vec![Message::User(text.as_str().into())]), &()));
    let (replies, ()) = tokio::join!(join_all(replies), async {
        gate.reached_by(REPLIES).await;
        gate.release();
    });
    assert_eq!(replies.into_iter().map(|reply| reply.unwrap().text).collect::<Vec<_>>(), questions);
}
