//! Images, audio and video in messages and in tool results.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{assert_refused, echo, say};
use crate::harness::Home;
use crate::provider::{Server, Step};

pub(super) const PNG: &str = "iVBORw0KGgoAAAANSUhEUg==";
const WAV: &str = "UklGRiQAAABXQVZFZm10IA==";
const MP4: &str = "AAAAGGZ0eXBtcDQyAAAAAA==";

fn look_at(block: &Value) -> Value {
    json!({"message": [{"type": "text", "text": "Look"}, block], "session_id": "s"})
}

fn inline(kind: &str, media_type: &str, data: &str) -> Value {
    json!({"type": kind, "source": {"type": "base64", "media_type": media_type, "data": data}})
}

#[tokio::test]
async fn every_shape_of_block_reaches_the_model_and_the_transcript() {
    let (model, files) = (echo(), echo());
    let home = Home::new(&model);
    let omni = home.serve().await;
    let address = format!("{}/a.png", files.url());
    let linked = json!({"type": "image", "source": {"type": "url", "url": address}});
    let (png, wav) = (inline("image", "image/png", PNG), inline("audio", "audio/wav", WAV));
    let mp4 = inline("video", "video/mp4", MP4);
    let data_url = |media_type: &str, data: &str| format!("data:{media_type};base64,{data}");

    for (block, stored) in [
        (linked.clone(), &linked),
        (json!({"type": "image", "source": {"url": address}}), &linked),
        (json!({"type": "image_url", "image_url": {"url": address, "detail": "low"}}), &linked),
        (png.clone(), &png),
        (json!({"type": "image", "source": {"media_type": "image/jpeg", "data": PNG}}), &png),
        (json!({"type": "image_url", "image_url": {"url": data_url("image/png", PNG)}}), &png),
        (wav.clone(), &wav),
        (json!({"type": "input_audio", "input_audio": {"data": WAV, "format": "wav"}}), &wav),
        (json!({"type": "input_audio", "input_audio": {"data": data_url("", WAV)}}), &wav),
        (mp4.clone(), &mp4),
        (json!({"type": "video_url", "video_url": {"url": data_url("video/mp4", MP4)}}), &mp4),
    ] {
        assert_eq!(omni.run(look_at(&block)).await["message"], "re: Look", "{block}");
        let source = &stored["source"];
        let sent = model.requests().pop().unwrap().media.last().unwrap().clone();
        assert!(sent.ends_with(source["url"].as_str().or(source["data"].as_str()).unwrap()), "{sent}");
        let (_, session) = omni.get("/sessions/s").await;
        assert_eq!(
            session["runs"].as_array().unwrap().last().unwrap()["messages"][0]["media"],
            json!([stored])
        );
    }
    model.assert_finished();
    assert_eq!(files.connections(), 0, "an address is passed on, never fetched");
}

#[tokio::test]
async fn a_bad_block_is_told_why_and_starts_nothing() {
    let model = echo();
    let home = Home::new(&model);
    home.write("a.png", BASE64_STANDARD.decode(PNG).unwrap());
    let path = home.workspace().join("a.png");
    let omni = home.serve().await;
    let source = |source: Value| json!({"type": "image", "source": source});

    for (block, mention) in [
        (source(json!({"url": path})), "message[1]: the URL must be a whole http"),
        (source(json!({"url": format!("file://{}", path.display())})), "http, https or data"),
        (source(json!({"type": "url", "data": PNG})), "either a url"),
        (source(json!({})), "either a url"),
        (inline("image", "image/png", "not base64!"), "not valid base64"),
        (inline("image", "text/html", PNG), "text/html, not image"),
        (inline("image", "image/png", WAV), "audio/wav, not image"),
        (json!({"type": "image"}), "missing field `source`"),
        (json!({"type": "document"}), "`image_url`"),
    ] {
        assert_refused(omni.post("/runs", look_at(&block)).await, 422, "invalid_request", mention);
    }
    assert_eq!(omni.get("/runs").await.1["runs"], json!([]));
}

#[tokio::test]
async fn a_model_that_takes_no_images_refuses_them_and_the_session_goes_on() {
    let model = echo();
    let home = Home::new(&model);
    std::fs::write(home.root().join("omni.toml"), "[llm.models.\"openai/scripted\"]\nimage = false\n")
        .unwrap();
    let omni = home.serve().await;
    omni.run(say("Hi")).await;
    let refusal = omni.post("/runs", look_at(&inline("image", "image/png", PNG))).await;
    assert_refused(refusal, 422, "media_unsupported", "openai/scripted");
    omni.run(say("Again")).await;
    assert_eq!(model.requests()[1].users(), ["Hi", "Again"]);
}

#[tokio::test]
async fn an_image_that_is_read_goes_to_the_model_and_events_only_mention_it() {
    let model = Server::script([Step::call("read_file", json!({"path": "a.png"})), Step::text("A dot.")]);
    let home = Home::new(&model);
    home.write("a.png", BASE64_STANDARD.decode(PNG).unwrap());
    let omni = home.serve().await;
    let frames = omni.stream(say("Look")).await.rest().await;
    model.assert_finished();
    assert_eq!(model.requests()[1].media, [format!("data:image/png;base64,{PNG}")]);
    let result = frames.iter().find(|frame| frame.kind == "tool_result").unwrap();
    assert_eq!(
        result.data["media"],
        json!([{"type": "image", "url": null, "media_type": "image/png", "bytes": 16}])
    );
    assert!(!format!("{frames:?}").contains(PNG));
    let (_, session) = omni.get("/sessions/s").await;
    assert_eq!(session["runs"][0]["messages"][2]["media"], json!([inline("image", "image/png", PNG)]));
}
