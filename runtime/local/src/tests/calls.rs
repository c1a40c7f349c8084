use crate::calls::{Scanner, parse};

fn scan<'a>(pieces: impl IntoIterator<Item = &'a str>) -> (String, String) {
    let mut scanner = Scanner::default();
    let prose: String = pieces.into_iter().map(|piece| scanner.push(piece)).collect();
    (prose + scanner.rest(), scanner.markup().into())
}

fn calls(markup: &str) -> Vec<[String; 2]> {
    parse(markup).into_iter().map(|call| [call.name, call.arguments]).collect()
}

#[test]
fn markup_is_kept_from_prose_wherever_the_text_is_split() {
    let cases = [
        ("é <<tool_call>[\"<b>\"]</tool_call> ü", "é < ü", "[\"<b>\"]"),
        ("<tool_call>1</tool_call>a<tool_call>2</tool_call>", "a", "1"),
        ("a < b <tool> <tool_ca", "a < b <tool> <tool_ca", ""),
        ("a<tool_call>[{</tool_", "a", "[{</tool_"),
    ];
    for (text, prose, markup) in cases {
        let cuts: Vec<_> = (0..=text.len()).filter(|&at| text.is_char_boundary(at)).collect();
        for (index, &first) in cuts.iter().enumerate() {
            for &second in &cuts[index..] {
                let pieces = [&text[..first], &text[first..second], &text[second..]];
                assert_eq!(scan(pieces), (prose.into(), markup.into()), "{pieces:?}");
            }
        }
    }
}

#[test]
fn a_list_gives_each_distinct_call() {
    let markup = r#" [{"name": "a", "arguments": {"x": 1}}, {"name": "b"}, {"name": "b"}] "#;
    assert_eq!(calls(markup), [["a", r#"{"x": 1}"#], ["b", "{}"]]);
    assert!(calls("[]").is_empty());
}

#[test]
fn a_call_outside_a_list_counts() {
    assert_eq!(calls(r#"{"name": "a", "arguments": {}}"#), [["a", "{}"]]);
}

#[test]
fn malformed_markup_is_passed_on_without_a_name() {
    assert_eq!(calls(r#"[{"name": "a", "argu"#), [["", r#"[{"name": "a", "argu"#]]);
}
