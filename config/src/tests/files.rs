use super::*;
use crate::AgentMode;

#[test]
fn each_source_wins_over_the_next() {
    let machine = Machine::new();
    let steps = |environment: Pairs, flags: Pairs| {
        let sources = machine.sources(Purpose::Serve, "project", environment);
        sources.settings(flags.iter().copied()).unwrap().agent_max_steps
    };
    assert_eq!(steps(&[], &[]), 50);
    for (value, file) in (1..).zip(["omni/omni.toml", "omni/.env", "project/omni.toml", "project/.env"]) {
        machine.write(file, format!("agent_max_steps = {value}"));
        assert_eq!(steps(&[], &[]), value);
    }
    assert_eq!(steps(&[("AGENT_MAX_STEPS", " ")], &[]), 4);
    assert_eq!(steps(&[("Agent_Max_Steps", "5")], &[]), 5);
    assert_eq!(steps(&[("AGENT_MAX_STEPS", "6"), ("agent_max_steps", "5")], &[]), 6);
    assert_eq!(steps(&[("AGENT_MAX_STEPS", "6")], &[("agent_max_steps", "7")]), 7);
}

#[test]
fn an_example_file_with_comments_and_placeholders_loads() {
    let text = "# 模型\nLLM_API_KEY=your_api_key_here\nLLM_API_BASE=  # 可选\nLLM_MODEL=anthropic/claude-x  # 名称\n\
                ENABLE_RAG=true   # other\nSESSION_BACKEND=file     # file, redis\nDASHSCOPE_API_KEY=your_dashscope_key # x\n";
    let llm = with_file(".env", text).unwrap().llm;
    assert_eq!(llm.model.as_deref(), Some("anthropic/claude-x"));
    assert!(llm.api_key.is_none() && llm.api_base.is_none() && llm.provider_variables.is_empty());
}

#[test]
fn a_key_survives_every_way_of_writing_it() {
    let forms = [
        "LLM_API_KEY=a$HOME#b=",
        "\u{feff}LLM_API_KEY=a$HOME#b=\r\nX=1\r\n",
        "X=1\rLLM_API_KEY=a$HOME#b=\r",
        "  export\tllm_api_key =  a$HOME#b=  # it's mine",
        "LLM_API_KEY=\"a$HOME#b=\" # note",
        "LLM_API_KEY='a$HOME#b='",
        "LLM_API_KEY=old\nLLM_API_KEY=a$HOME#b=\n# LLM_API_KEY=off",
        "not ours\nOTHER=\"unclosed\nLLM_API_KEY=\"a$HOME#b=\"\n= ' \"",
        "LLM_API_KEY=a$HOME#b=\nOTHER=\"one\nLLM_API_KEY=inside\n\"",
    ];
    let utf16 = forms[1].encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1_comment = b"# caf\xe9\nLLM_API_KEY=a$HOME#b=".to_vec();
    for form in forms.map(Vec::from).into_iter().chain([utf16, latin1_comment]) {
        let settings = with_file(".env", &form).unwrap();
        assert_eq!(exposed(&settings.llm.api_key), Some("a$HOME#b="), "{}", form.escape_ascii());
    }
}

#[test]
fn a_prompt_can_hold_spaces_quotes_and_lines() {
    for (written, meant) in [
        ("Don't guess", "Don't guess"),
        ("\"One\r\ntwo\\n\\\"three\\\" C:\\x\"", "One\ntwo\n\"three\" C:\\x"),
        ("'Keep ${THIS}\\n'", "Keep ${THIS}\\n"),
        ("your_task is to help", "your_task is to help"),
    ] {
        assert_eq!(
            with_file(".env", format!("SYSTEM_PROMPT={written}")).unwrap().system_prompt.unwrap(),
            meant
        );
    }
}

#[test]
fn unclear_lines_of_ours_are_reported_by_number() {
    let text = "A='x\ny'\nLLM_MODEL: x\nAPI_AUTH_KEY=${SECRET1}\nAGENT_MODE=“ask”\nLLM_API_KEY=\"SECRET1\n";
    let parts =
        ["line 3: LLM_MODEL must be followed by `=`", "line 4: API_AUTH_KEY holds", "line 5", "line 6"];
    assert_says(with_file(".env", text), &parts);
    assert_says(with_file(".env", b"SYSTEM_PROMPT=caf\xe9"), &["SYSTEM_PROMPT is not UTF-8"]);
}

#[test]
fn toml_tables_are_prefixes() {
    let text = "\u{feff}MAX_LIVE_RUNS = 30_000\r\ntools_require_approval = ['bash', 'mcp_*']\r\n\
                [llm]\r\nmodel = 'local'\r\nprice = { input = 0.5, output = 2 }\r\n[agent]\r\nmode = 'Read-Only'";
    let settings = with_file("omni.toml", text).unwrap();
    assert_eq!(settings.max_live_runs, 30_000);
    assert_eq!(settings.tools_require_approval, ["bash", "mcp_*"]);
    assert_eq!(settings.llm.model.as_deref(), Some("local"));
    assert_eq!((settings.llm.price_input, settings.llm.price_output), (Some(0.5), Some(2.0)));
    assert_eq!(settings.agent_mode, AgentMode::ReadOnly);
}

#[test]
fn mistakes_in_toml_are_named() {
    for (text, part) in [
        ("\n[llm]\nmodle = 'x'", "line 3: `llm_modle` is not a setting (did you mean `llm_model`?)"),
        ("\nllm_model\u{a0}= 'x'", "holds a no-break space"),
        ("port = 1", "did you mean `server_port`?"),
        ("llm_model = 'a'\n[llm]\nmodel = 'b'", "LLM_MODEL is set twice"),
        ("omni_home = '/x'", "only in the environment"),
        ("\nllm_api_key = SECRET1", "line 2: not valid TOML"),
        ("[api_keys]\nann = 'SECRET1'", "API_KEYS must be a string"),
        (&format!("a = {}", "[".repeat(100_000)), "not valid TOML"),
    ] {
        assert_says(with_file("omni.toml", text), &[part]);
    }
}

#[test]
fn only_the_environment_moves_the_home() {
    let machine = Machine::new();
    machine.write("project/.env", "OMNI_HOME=/elsewhere");
    let dirs = machine.load(&[]).unwrap().dirs;
    assert_eq!(
        [dirs.config_dir, dirs.data_dir, dirs.cache_dir],
        ["omni", "omni", "omni/cache"].map(|p| machine.path(p))
    );

    let read = |environment: Pairs| {
        Sources::read(Purpose::Terminal, &machine.root, environment.iter().copied()).map(|s| s.dirs().clone())
    };
    let dirs = read(&[("HOME", machine.root.to_str().unwrap()), ("XDG_CACHE_HOME", "/c")]).unwrap();
    let data =
        if cfg!(target_os = "macos") { "Library/Application Support/omni" } else { ".local/share/omni" };
    assert_eq!((dirs.data_dir, dirs.cache_dir), (machine.path(data), "/c/omni".into()));
    assert_says(read(&[]), &["set OMNI_HOME"]);
}

#[test]
fn a_folder_called_dot_env_is_passed_over() {
    let machine = Machine::new();
    machine.write("project/.env/pyvenv.cfg", "");
    assert_eq!(machine.load(&[]).unwrap().server_port, 8000);
}

#[test]
fn no_mix_of_syntax_panics_or_reaches_the_terminal_raw() {
    let pieces = ["LLM_MODEL", "export ", "=", "\"", "'", "\\", "#", "\n", " ", "é\u{1b}", "${", "["];
    let machine = Machine::new();
    for number in (0..pieces.len().pow(6)).step_by(2999) {
        let text: String =
            (0..6).map(|place| pieces[number / pieces.len().pow(place) % pieces.len()]).collect();
        machine.write("project/.env", format!("AGENT_MODE={text}\n{text}"));
        machine.write("project/omni.toml", &text);
        if let Err(error) = machine.load(&[]) {
            assert!(!error.to_string().contains('\u{1b}'), "{text:?}");
        }
    }
}
