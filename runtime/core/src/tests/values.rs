use super::world::session;
use crate::store::StoreError;
use crate::view::EventId;
use crate::*;

#[test]
fn text_survives_its_encoding() {
    for plain in ["", "plain", "a \"quote\" \\ and\nlines\r\n", "世界 🙂 \u{0} \u{2028}"] {
        let text = Text::from(plain);
        assert_eq!(text.decode(), plain);
        assert_eq!(text.is_empty(), plain.is_empty());
        assert_eq!(serde_json::to_string(&text).unwrap(), serde_json::to_string(plain).unwrap());
    }
}

#[test]
fn json_keeps_its_spelling_on_one_line() {
    let json = Json::parse(" {\"b\": 1.50,\r\n\"a\": \"x\\ny\"} ").unwrap();
    assert_eq!(json.as_str(), r#"{"b": 1.50,  "a": "x\ny"}"#);
    assert_eq!(json.quoted().decode(), json.as_str());
}

#[test]
fn ids_are_bounded_text() {
    assert!("../会话 1".parse::<SessionId>().is_ok());
    for bad in ["", "a\nb", "a\0", &"x".repeat(MAX_ID_BYTES + 1)] {
        assert_eq!(bad.parse::<SessionId>().unwrap_err().code, Code::InvalidRequest);
    }
}

#[test]
fn event_ids_parse_what_they_print_and_nothing_else() {
    for id in ["0-0", "2-17~3", "1-5_4.0.120_9.7.0"] {
        assert_eq!(id.parse::<EventId>().unwrap().to_string(), id);
    }
    for bad in ["", "5", "1-x", "1-2_3", "1-2_3.4", "-1-2", "1-99999999999999999999"] {
        assert!(bad.parse::<EventId>().is_err(), "{bad}");
    }
}

#[test]
fn a_prefix_covers_only_plain_commands_that_start_with_its_words() {
    for command in ["git status", "git  status --short", " git status 'a b'\n"] {
        assert!(command_has_prefix(command, "git status"), "{command}");
    }
    let others =
        ["git statusx", "git", "X=1 git status", "git status; id", "git status\nid", "git status && id"];
    for command in
        others.into_iter().chain(["git status $(id)", "git status `id`", "git status > f", "git\u{a0}status"])
    {
        assert!(!command_has_prefix(command, "git status"), "{command}");
    }
    assert!(!command_has_prefix("anything", " "));
}

/// Stored sessions must open in every later version, so these lines may never stop parsing.
#[test]
fn the_journal_format_is_fixed() {
    let lines = include_str!("format_1.jsonl").lines();
    let entries: Vec<Entry> = lines.clone().map(|line| serde_json::from_str(line).unwrap()).collect();
    for (entry, line) in entries.iter().zip(lines) {
        assert_eq!(serde_json::to_string(entry).unwrap(), line);
    }
    let turns = view::transcript(&session(), &entries);
    assert_eq!((turns[0].report.status, turns[0].report.message.as_str()), (RunStatus::Completed, "Done."));
    assert_eq!(turns[1].report.output, Json::parse("7").ok());
    assert_eq!(Book::open(session(), entries).unwrap().ledger().unfinished().count(), 0);
}

#[test]
fn a_newer_or_broken_journal_is_refused() {
    let open = |lines: String| {
        Book::open(session(), lines.lines().map(|l| serde_json::from_str(l).unwrap()).collect())
    };
    let whole = include_str!("format_1.jsonl");
    let damage = |what: &str| StoreError::Damaged(format!("session s {what}"));
    let newer = open(whole.replace("\"format\":1", "\"format\":2"));
    assert_eq!(newer.unwrap_err(), damage("is in format 2; upgrade to open it"));
    assert_eq!(open(whole.replace("\"seq\":3,", "\"seq\":4,")).unwrap_err(), damage("lacks entry 3"));
}
