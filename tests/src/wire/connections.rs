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
