//! What goes to the model with a message: attachments, options and a schema.

use serde_json::json;

use super::terminal::Terminal;
use super::{bash, echoing, omni, piping};
use crate::harness::Home;
use crate::provider::{Server, Step};

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";
const SENT: &str = "data:image/png;base64,iVBORw0KGgoAAAANSUhEUg==";

#[tokio::test]
async fn attachments_go_with_the_task_and_show_in_the_transcript() {
    let model = Server::script([Step::call("read_file", json!({"path": "shot"})), Step::text("A dot.")]);
    let home = Home::new(&model);
    home.write("shot", PNG);
    let address = format!("{}/a.png", model.url());
    let arguments = ["run", "-s", "s", "--attach", "shot", "Look", "--attach", &address];
    omni(&home, &arguments).await.says(0, "● read_file shot\n  │ [image/png, 16 B]\n");
    assert_eq!(model.requests()[0].media, [SENT, &address]);
    let shown = omni(&home, &["sessions", "show", "s"]).await.ok();
    assert!(shown.starts_with(&format!("> Look\n> [image/png, 16 B]\n> [image at {address}]\n")), "{shown}");
}

#[tokio::test]
async fn a_bad_attachment_stops_the_command_before_it_starts() {
    let model = echoing();
    let home = Home::new(&model);
    home.write("a.png", PNG);
    home.write("notes.png", "words");
    home.write("big.png", [PNG, &vec![0; (20 << 20) - PNG.len()]].concat());
    for (place, cause) in [
        ("gone.png", "gone.png: No such file"),
        ("notes.png", "not in a known media format"),
        ("ftp://files.test/a.png", "http, https or data"),
        ("big.png", "over 20 MiB in all"),
    ] {
        omni(&home, &["run", "Look", "--attach", "a.png", "--attach", place]).await.says(2, cause);
    }
    home.write("omni.toml", "[llm.models.\"openai/scripted\"]\nimage = false\n");
    omni(&home, &["trust"]).await.ok();
    omni(&home, &["run", "Look", "--attach", "a.png"]).await.says(2, "openai/scripted");
    piping(&home, &["chat"], "/attach a.png\nHi\n").await.says(2, "openai/scripted");
    assert!(matches!(&model.requests()[..], [only] if only.users() == ["Hi"] && only.media.is_empty()));
}

#[tokio::test]
async fn a_chat_attaches_to_the_next_message_alone() {
    let model = echoing();
    let home = Home::new(&model);
    home.write("my shot.png", PNG);
    let mut chat = Terminal::open(&home, &["chat"]);
    for (line, reply) in [
        ("/attach", "name a file"),
        ("/attach my shot.png", "Your next message has [image/png, 16 B]."),
        ("/attach 'my shot.png'", "16 B] [image/png, 16 B]."),
        ("Look", "Heard Look."),
        ("Again", "Heard Again."),
    ] {
        chat.says(line).await;
        chat.sees(reply).await;
    }
    chat.leaves().await;
    assert!(model.requests().iter().all(|request| request.media == [SENT, SENT]));
}

#[tokio::test]
async fn flags_say_how_the_model_is_asked_also_after_a_pause() {
    let model = Server::script([bash("true"), Step::text("Done.")]);
    let home = Home::new(&model);
    omni(&home, &["run", "Go", "--effort", "utmost"]).await.says(2, "xhigh");
    let line = "run Go -s s --mode ask --effort High --temperature 0.5 --max-output-tokens 99";
    omni(&home, &line.split(' ').collect::<Vec<_>>()).await.says(3, "needs approval");
    omni(&home, &["sessions", "answer", "s", "--approve"]).await.ok();
    model.assert_finished();
    for sent in model.requests() {
        let options = (sent.effort.as_deref(), sent.temperature, sent.max_output_tokens);
        assert_eq!(options, (Some("high"), Some(0.5), Some(99)));
    }
}

#[tokio::test]
async fn with_a_schema_stdout_gets_json_alone() {
    let model = Server::script([Step::text("Some."), Step::text("```json\n[1, 2]\n```")]);
    let home = Home::new(&model);
    let count = async |file| omni(&home, &["run", "Count", "--output-schema", file]).await;
    home.write("list.json", "\u{feff}{\r\n  \"type\": \"array\"\r\n}\r\n");
    home.write("torn.json", "{");
    count("torn.json").await.says(2, "torn.json as --output-schema: it is not JSON");
    count("gone.json").await.says(2, "No such file");
    assert_eq!(count("list.json").await.ok(), "[1, 2]\n");
}

#[tokio::test]
async fn words_with_stricter_flags_do_not_answer_a_waiting_run() {
    let field = json!({"field_name": "age", "field_type": "int", "field_description": "In years"});
    let model = Server::script([Step::call("get_user_input", json!({"user_input_fields": [field]}))]);
    let home = Home::new(&model);
    omni(&home, &["run", "-s", "s", "Go"]).await.says(3, "needs input");
    omni(&home, &["run", "-s", "s", "--mode", "read-only", "41"]).await.says(2, "omni sessions show s");
    model.assert_finished();
}
