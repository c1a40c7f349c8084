use std::fs;

use super::Bench;
use crate::{ToolOptions, workspace_prompt};

/// Describes the bench's workspace anew at each call, with up to 100 bytes of instructions.
fn describer(bench: &Bench) -> impl Fn() -> String + use<> {
    let root = bench.root.clone();
    let describe = workspace_prompt(
        &ToolOptions { protected: vec![root.join("own-data")], ..ToolOptions::default() },
        100,
    );
    move || describe(&root).to_string()
}

#[test]
fn instructions_read_the_same_however_they_were_saved() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    for (name, content) in [
        ("AGENTS.md", "你好\nUse tabs.\n".into()),
        ("agents.md", "\u{feff}你好\r\nUse tabs.\r\n".into()),
        ("Agents.MD", utf16("\u{feff}你好\r\nUse tabs.")),
    ] {
        let bench = Bench::new();
        bench.put(name, content);
        let text = describer(&bench)();
        assert!(
            text.contains(bench.root.to_str().unwrap()) && text.ends_with("\n\n你好\nUse tabs."),
            "{text}"
        );
    }
}

#[test]
fn a_description_follows_the_file() {
    let bench = Bench::new();
    let describe = describer(&bench);
    let bare = describe();
    for rule in ["One.", "Two more."] {
        bench.put("AGENTS.md", rule);
        assert!(describe().ends_with(rule));
    }
    bench.put("AGENTS.md", " \n");
    assert_eq!(describe(), bare);
    fs::rename(bench.root.join("AGENTS.md"), bench.root.join("agents.md")).unwrap();
    for rule in ["Three.", "Four more."] {
        bench.put("agents.md", rule);
        assert!(describe().ends_with(rule));
    }
    fs::remove_file(bench.root.join("agents.md")).unwrap();
    assert_eq!(describe(), bare);
}

#[test]
fn long_instructions_are_cut_with_the_way_to_the_rest() {
    let bench = Bench::new();
    bench.put("AGENTS.md", "字字字\n".repeat(100_000));
    let end = format!(
        "\n\n{}\n[There is more. Read AGENTS.md with offset=11 for the rest.]",
        "字字字\n".repeat(10)
    );
    assert!(describer(&bench)().ends_with(&end));
}

#[test]
fn only_plain_text_of_the_workspace_is_read() {
    let bench = Bench::new();
    let describe = describer(&bench);
    let (bare, remove) = (describe(), || fs::remove_file(bench.root.join("AGENTS.md")).unwrap());
    for target in ["../outside", ".env", "own-data/journal", ".git/config", "docs/rules.md"] {
        bench.put(target, "Private.");
        bench.link("AGENTS.md", target);
        assert_eq!(describe() != bare, target == "docs/rules.md", "{target}");
        remove();
    }
    bench.fifo("AGENTS.md");
    assert_eq!(describe(), bare);
    remove();
    bench.put("AGENTS.md", "a\0b");
    assert_eq!(describe(), bare);
}
