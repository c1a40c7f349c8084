use serde_json::json;

use super::Bench;
use crate::builtin::read::PAGE_BYTES;
use crate::media::tests::PNG;
use crate::{cap_output, media};

#[tokio::test]
async fn a_file_reads_the_same_however_it_was_saved() {
    let bench = Bench::new();
    let utf16 = |spell: fn(u16) -> [u8; 2]| "\u{feff}你好\r\n\r\n🙂".encode_utf16().flat_map(spell).collect();
    let forms: [Vec<u8>; 4] = [
        "你好\n\n🙂\n".into(),
        "\u{feff}你好\r\n\r\n🙂".into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    for form in forms {
        bench.put("a", form);
        assert_eq!(bench.read("a").await, "     1|你好\n     2|\n     3|🙂");
        assert_eq!(bench.ok("grep", json!({"pattern": "^你好$"})).await, "a:1:你好");
    }
}

#[tokio::test]
async fn offset_and_limit_choose_lines() {
    let bench = Bench::new();
    bench.put("a", "a\nb\nc\n");
    let part = async |offset, limit| {
        bench.ok("read_file", json!({"path": "a", "offset": offset, "limit": limit})).await
    };
    assert_eq!(part(2, 1).await, "     2|b\n[There is more. Continue with offset=3.]");
    assert_eq!(part(2, 2).await, "     2|b\n     3|c");
    assert_eq!(part(3, u64::MAX).await, "     3|c");
    bench.refuses("read_file", json!({"path": "a", "offset": 4}), "past its last line, 3").await;
    bench.put("a", "\n".repeat(1_000_001));
    assert!(part(999_999, 2).await.starts_with("999999|\n1000000|\n["));
}

#[tokio::test]
async fn what_is_not_plain_text_is_named() {
    let bench = Bench::new();
    bench.put("empty", "");
    bench.put("latin", b"caf\xe9");
    bench.put("binary", b"\x7fELF\0");
    assert_eq!(bench.read("empty").await, "[The file is empty.]");
    assert!(bench.read("latin").await.starts_with("     1|caf\u{fffd}\n[Bytes that are not valid"));
    bench.refuses("read_file", json!({"path": "binary"}), "binary file of 5 bytes").await;
    bench.refuses("read_file", json!({"path": "."}), "Use ls").await;
    bench.refuses("read_file", json!({"path": "gone"}), "gone: it does not exist").await;
}

#[tokio::test]
async fn an_ordinary_file_comes_whole() {
    let bench = Bench::new();
    bench.put("a", format!("{}\n", "字".repeat(20)).repeat(2900));
    let expected: Vec<_> = (1..=2900).map(|number| format!("{number:>6}|{}", "字".repeat(20))).collect();
    assert_eq!(bench.read("a").await, expected.join("\n"));
}

#[tokio::test]
async fn following_the_notes_gives_back_any_file() {
    let mut bench = Bench::new();
    let mut random = fastrand::Rng::with_seed(7);
    for limit in [usize::MAX, usize::MAX, 100_000, 16_000] {
        bench.call.result_limit = limit;
        let mut line = |_| "a字🙂".repeat(if random.u16(..1500) == 0 { 70_000 } else { random.usize(..30) });
        let lines: Vec<_> = (0..3000).map(&mut line).chain(["字".repeat(150_000)]).collect();
        bench.put("a", lines.join("\r\n"));
        let mut seen = vec![String::new(); lines.len()];
        let mut next = Some(vec![1]);
        while let Some(at) = next.take() {
            let page =
                bench.ok("read_file", json!({"path": "a", "offset": at[0], "column": at.get(1)})).await;
            assert!(page.len() <= limit.min(PAGE_BYTES + 100));
            for line in page.split('\n') {
                match line.split_once('|') {
                    Some((number, text)) => seen[number.trim().parse::<usize>().unwrap() - 1] += text,
                    None => next = Some(line.split(['=', ' ', '.']).filter_map(|n| n.parse().ok()).collect()),
                }
            }
        }
        assert!(seen == lines);
    }
}

#[tokio::test]
async fn capped_output_is_readable_in_its_own_session_only() {
    let mut bench = Bench::new();
    let whole: String = (1..=5000).map(|number| format!("row {number}\n")).collect();
    assert!(cap_output(whole, 1000, &bench.call).await.contains("output://call_1_0"));
    let path = "output://call_1_0";
    assert!(
        bench.ok("read_file", json!({"path": path, "offset": 2500})).await.starts_with("  2500|row 2500\n")
    );
    assert_eq!(bench.ok("grep", json!({"path": path, "pattern": " 77$"})).await, format!("{path}:77:row 77"));
    bench.refuses_writes(path, "only read_file and grep").await;
    bench.put("own-data/journal", "private");
    bench.refuses("read_file", json!({"path": "output://../journal"}), "no such saved output").await;
    bench.call.outputs = Some(bench.root.join("own-data/another").into());
    bench.refuses("read_file", json!({"path": path}), "no such saved output").await;
}

#[tokio::test]
async fn an_image_is_known_by_its_content_and_bounded() {
    let bench = Bench::new();
    for start in [PNG, b"\xff\xd8\xff\xe0\0", b"GIF89a\x01\0", b"RIFF\0\0\0\0WEBPVP8 "] {
        let image = [start, &[7; 100_000]].concat();
        bench.put("picture.txt", &image);
        let output = bench.run("read_file", json!({"path": "picture.txt"})).await.unwrap();
        assert_eq!(output.media, [media::from_bytes(&image).unwrap()]);
    }
    bench.put("words.gif", "GIF89a is a format");
    assert_eq!(bench.read("words.gif").await, "     1|GIF89a is a format");
    bench.put("huge.png", [PNG, &vec![0; 3_750_000]].concat());
    bench.refuses("read_file", json!({"path": "huge.png"}), "Make a smaller copy").await;
}
