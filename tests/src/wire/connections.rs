use std::sync::Arc;
use std::time::Duration;

use omni_config::Endpoint;
use omni_core::{Code, Model, ModelError, Reply};
use omni_models::Provider;

use super::{ask, hello};
use crate::provider::{Gate, Server, Step};

async fn with_stall_timeout(millis: u64, step: Step) -> Result<Reply, ModelError> {
    let server = Server::script([step]);
    ask(Endpoint { stall_timeout: Duration::from_millis(millis), ..server.endpoint() }).await
}

#[tokio::test]
async fn a_connection_is_reused_after_replies_and_errors() {
    let steps = [Step::text("a"), Step::error(500, "Oops"), Step::text("b").unstreamed(), Step::text("c")];
    let server = Server::script(steps);
    let provider = Provider::new(server.endpoint()).unwrap();
    for succeeds in [true, false, true, true] {
        assert_eq!(provider.reply(hello(), &()).await.is_ok(), succeeds);
    }
    assert_eq!(server.connections(), 1);
}

#[tokio::test]
async fn a_body_left_open_after_its_last_event_is_not_waited_for() {
    let gate = Gate::new();
    let server = Server::script([Step::text("hi").usage(1, 2).hold(&gate, usize::MAX)]);
    let reply = ask(Endpoint { stall_timeout: Duration::MAX, ..server.endpoint() }).await.unwrap();
    assert_eq!((reply.text.as_str(), reply.usage.total()), ("hi", 3));
    gate.hung_up().await;
}

#[tokio::test]
async fn a_waiting_reply_holds_no_history_and_hangs_up_when_dropped() {
    for before_headers in [true, false] {
        let (gate, step) = (Gate::new(), Step::text("hi").chunks(2));
        let server =
            Server::script([if before_headers { step.hold_headers(&gate) } else { step.hold(&gate, 1) }]);
        let provider = Provider::new(server.endpoint()).unwrap();
        let request = hello();
        let history = Arc::downgrade(&request.messages);
        let mut reply = provider.reply(request, &());
        tokio::select! {
            early = &mut reply => panic!("the reply was not held: {early:?}"),
            () = gate.reached() => assert_eq!(history.strong_count(), 0),
        }
        assert!(size_of_val(&*reply) <= 1536, "the future takes {} bytes", size_of_val(&*reply));
        drop(reply);
        gate.hung_up().await;
    }
}

#[tokio::test]
async fn silence_is_a_stall_whatever_keeps_the_connection_alive() {
    let step = || Step::text("hi").chunks(2);
    let empty_chunks = Step::events([r#"{"choices":[{"delta":{"content":""}}]}"#; 5000]);
    let steps = [
        step().hold_headers(&Gate::new()),
        step().hold(&Gate::new(), 1),
        step().keep_alive_after(1),
        empty_chunks.gap(Duration::from_millis(5)),
    ];
    for step in steps {
        let error = with_stall_timeout(100, step).await.unwrap_err();
        assert_eq!((error.error.code, error.transient), (Code::ModelStalled, true));
        assert!(error.to_string().contains("LLM_STALL_SECONDS"), "{error}");
    }
}

#[tokio::test]
async fn a_slow_model_may_take_longer_than_the_stall_timeout() {
    let text = "x".repeat(30);
    let step = Step::text(&text).chunks(30).gap(Duration::from_millis(50));
    assert_eq!(with_stall_timeout(1000, step).await.unwrap().text, text);
}

#[tokio::test]
async fn a_finished_reply_or_an_error_is_not_lost_to_a_stall() {
    assert_eq!(with_stall_timeout(1000, Step::text("hi").keep_alive_after(2)).await.unwrap().text, "hi");
    let error = with_stall_timeout(1000, Step::error(401, "No").hold(&Gate::new(), 0)).await.unwrap_err();
    assert_eq!(error.error.code, Code::ModelAuth);
}
