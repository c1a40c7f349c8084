use std::os::unix::fs::symlink;
use std::process::Command;

use super::*;

impl Machine {
    fn terminal(&self, folder: &str) -> Sources {
        self.sources(Purpose::Terminal, folder, &[])
    }

    fn run_agent_in(&self, folder: &str) {
        self.terminal(folder).settings(NO_FLAGS).unwrap().record_workspace(&self.path(folder)).unwrap();
    }

    fn serves(&self, folder: &str) -> bool {
        match self.sources(Purpose::Serve, folder, &[]).settings(NO_FLAGS) {
            Err(Error::NeedsTrust(_)) => false,
            other => other.map(|_| true).unwrap(),
        }
    }
}

fn steps(sources: &Sources) -> u32 {
    sources.settings(NO_FLAGS).unwrap().agent_max_steps
}

#[test]
fn settings_count_once_trusted_and_until_they_change() {
    let machine = Machine::new();
    machine.write("project/.env", "THEIRS=1\nLLM_API_KEY=your_api_key_here");
    assert!(machine.terminal("project").untrusted().is_none());

    machine.write("project/.env", "AGENT_MAX_STEPS=7");
    let mut sources = machine.terminal("project");
    assert_eq!(steps(&sources), 50);
    sources.trust().unwrap();
    assert_eq!(steps(&sources), 7);

    machine.write("project/.env", "THEIRS=2\n# note\nagent_max_steps = '7'\n");
    symlink(machine.path("project"), machine.path("link")).unwrap();
    assert_eq!(steps(&machine.terminal("link")), 7);
    machine.write("copy/.env", "AGENT_MAX_STEPS=7");
    assert_eq!(steps(&machine.terminal("copy")), 50);
    machine.write("project/omni.toml", "agent_mode = 'ask'");
    assert_eq!(steps(&machine.terminal("project")), 50);
}

#[test]
fn only_what_was_shown_is_trusted() {
    let machine = Machine::new();
    machine.write("project/.env", "AGENT_MAX_STEPS=7");
    let mut sources = machine.terminal("project");
    machine.write("project/.env", "AGENT_MAX_STEPS=8");
    sources.trust().unwrap();
    assert_eq!((steps(&sources), steps(&machine.terminal("project"))), (7, 50));
}

#[test]
fn the_prompt_and_the_record_hold_no_secret_or_control_character() {
    let machine = Machine::new();
    let text = "OPENAI_API_KEY=SECRET1\nLLM_API_BASE=https://good.com:SECRET1@example.com/v1\nSYSTEM_PROMPT=a\u{1b}[2J\u{202e}";
    machine.write("project/.env", text);
    let mut sources = machine.terminal("project");
    let shown = [
        ("LLM_API_BASE", "https://example.com/..."),
        ("OPENAI_API_KEY", "(hidden)"),
        ("SYSTEM_PROMPT", r"a\u{1b}[2J\u{202e}"),
    ];
    assert_eq!(
        sources.untrusted().unwrap().settings,
        shown.map(|(name, value)| (name.to_owned(), value.to_owned()))
    );

    sources.trust().unwrap();
    let records: Vec<_> =
        fs::read_dir(machine.path("omni/trust/folders")).unwrap().map(Result::unwrap).collect();
    let [record] = &records[..] else { panic!("{records:?}") };
    assert_eq!(hex::decode(fs::read(record.path()).unwrap()).unwrap().len(), 32);
}

#[test]
fn untrusted_files_never_stop_a_command() {
    let machine = Machine::new();
    machine.write("broken/omni.toml", "[[[");
    machine.write("broken/.env", "AGENT_MAX_STEPS=many\nLLM_MODEL='");
    machine.write("huge/.env", "");
    fs::File::create(machine.path("huge/.env")).unwrap().set_len(1 << 32).unwrap();
    assert!(Command::new("mkfifo").arg(machine.path("project/.env")).status().unwrap().success());
    symlink("omni.toml", machine.path("project/omni.toml")).unwrap();
    for (folder, problem) in
        [("broken", "not valid TOML"), ("huge", "larger than 1 MiB"), ("project", "regular file")]
    {
        let mut sources = machine.terminal(folder);
        assert_eq!(steps(&sources), 50);
        assert!(
            sources.untrusted().unwrap().problems.iter().any(|found| found.to_string().contains(problem))
        );
        machine.run_agent_in(folder);
        sources.trust().unwrap();
        assert_says(sources.settings(NO_FLAGS), &[problem]);
    }
}

#[test]
fn the_users_own_files_need_no_trust() {
    let machine = Machine::new();
    machine.write("omni/.env", "AGENT_MAX_STEPS=7");
    let sources = machine.terminal("omni");
    assert!(sources.untrusted().is_none());
    assert_eq!(steps(&sources), 7);
}

#[test]
fn a_server_needs_trust_only_for_what_an_agent_may_have_changed() {
    let machine = Machine::new();
    machine.write("project/workspace/notes", "");
    machine.run_agent_in("project/workspace");
    machine.write("project/.env", "AGENT_MODE=auto");
    assert!(machine.serves("project"));

    machine.run_agent_in("project");
    assert!(machine.serves("project"));
    machine.write("project/.env", "AGENT_MODE=ask");
    machine.run_agent_in("project");
    assert!(!machine.serves("project"), "a later run must not vouch for the change");
    machine.terminal("project").trust().unwrap();
    assert!(machine.serves("project"));

    machine.write("project/.env", "AGENT_MODE=auto");
    assert!(!machine.serves("project"), "older settings must not come back");
    fs::remove_file(machine.path("project/.env")).unwrap();
    assert!(!machine.serves("project"), "removing settings changes them");
    machine.terminal("project").trust().unwrap();
    assert!(machine.serves("project"));
}

#[test]
fn a_workspace_reaches_its_subfolders_and_links_into_it() {
    let machine = Machine::new();
    machine.run_agent_in("project");
    machine.write("project/inner/notes", "");
    assert!(machine.serves("project/inner"));
    machine.write("project/inner/.env", "SERVER_PORT=1");
    machine.run_agent_in("project/inner");
    assert!(!machine.serves("project/inner"));

    machine.write("outside/notes", "");
    symlink(machine.path("project/inner/.env"), machine.path("outside/.env")).unwrap();
    assert!(!machine.serves("outside"));
}
