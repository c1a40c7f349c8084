use axum::Router;
use omni_agent::Agent;
use omni_agent::testing::{ScriptedModel, say};
use tokio::net::TcpListener;

use super::*;

#[test]
fn the_signature_matches_the_standards_test_vector() {
    let key = signing_key("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw").unwrap();
    let signed = signature(&key, "msg_p5jXN8AQM9LWM0D4loKWxJek", 1_614_265_330, br#"{"test": 2432232314}"#);
    assert_eq!(signed, "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
}

#[tokio::test]
async fn a_failing_delivery_is_given_up_only_after_a_day() {
    let agent = Agent::new(ScriptedModel::new([say("Done.")]));
    let system = System::builder().agent(agent).announce().in_memory().await.unwrap();
    system.run("Go").await.unwrap().text().await.unwrap();
    let run = system.news(None).await.unwrap().remove(0);

    let receiver = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/nowhere", receiver.local_addr().unwrap());
    tokio::spawn(axum::serve(receiver, Router::new()).into_future());
    let courier = Courier::new(system.clone(), &url.into(), &"secret".into()).unwrap();

    for (hours_old, is_given_up) in [(23, false), (25, true)] {
        let aged = RunSummary { updated_at: run.updated_at - hours_old * 3_600_000, ..run.clone() };
        assert_eq!(courier.announce(&aged).await, is_given_up);
        let listed =
            system.runs(omni_agent::store::RunQuery { limit: 1, ..Default::default() }).await.unwrap();
        assert_eq!(listed[0].unannounced, !is_given_up);
    }
}
