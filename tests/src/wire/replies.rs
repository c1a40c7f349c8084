use futures_util::future::join_all;
use omni_config::Wire;
use omni_core::{Finish, Message, Model};
use omni_models::Provider;

use super::conformance::outcome;
use super::request;
use crate::provider::{Call, Gate, Server, Step};

#[tokio::test]
async fn odd_calls_are_passed_on_as_they_came() {
    let calls = [
        Call::raw("f", "{}").no_id().no_index(),
        Call::raw("g", "").id("").index(0),
        Call::raw("h", r#"{"cut"#).id("x").index(0),
    ];
    let step = Step::calls(calls).chunks(2).finish("length").no_usage();
    for step in [step.clone(), step.unstreamed()] {
        let reply = outcome(Wire::Chat, step).await.unwrap();
        let calls: Vec<_> = reply.calls.iter().map(|c| [&c.id, &c.name, &c.arguments]).collect();
        assert_eq!(calls, [["", "f", "{}"], ["", "g", ""], ["x", "h", r#"{"cut"#]]);
        assert_eq!((reply.finish, reply.usage.total()), (Finish::Length, 0));
    }
}

#[tokio::test]
async fn a_finished_reply_survives_the_loss_of_its_tail() {
    for step in [Step::text("hi").end_after(2), Step::text("hi").reset_after(2)] {
        assert_eq!(outcome(Wire::Chat, step).await.unwrap().text, "hi");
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
