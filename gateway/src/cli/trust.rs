//! `omni trust`, and the settings of the commands that work in a folder that may be a stranger's.

use omni_config::{Purpose, Settings, Untrusted};

use super::args::Flags;
use super::exit::{Exit, Failure, Outcome};
use super::prompt::{self, NoReply};
use super::{screen, setup};

pub(super) fn trust() -> Outcome<Exit> {
    let mut sources = setup::sources(Purpose::Terminal)?;
    sources.untrusted().inspect(describe);
    sources.trust()?;
    let folder = sources.dirs().folder.display().to_string();
    screen::say(format_args!("Trusted the settings in {}, until they change.", screen::safe(&folder)));
    Ok(Exit::Success)
}

/// The settings, with those of the current folder if the user has trusted them or does so now.
pub(super) fn settings(flags: Flags) -> Outcome<Settings> {
    let mut sources = setup::sources(Purpose::Terminal)?;
    match sources.untrusted() {
        None => {}
        Some(untrusted) if untrusted.settings.is_empty() => describe(&untrusted),
        Some(untrusted) => {
            if agrees_to(&untrusted)? {
                sources.trust()?;
            } else {
                screen::warn(&format!(
                    "the settings in {} are ignored, because they are not trusted: \
                     check .env and omni.toml, then run `omni trust` there",
                    untrusted.folder.display()
                ));
            }
        }
    }
    setup::settings(&sources, flags)
}

fn agrees_to(untrusted: &Untrusted) -> Outcome<bool> {
    if !prompt::is_possible() {
        return Ok(false);
    }
    describe(untrusted);
    screen::note("Settings decide where your keys and files are sent, and what runs without asking.");
    match prompt::confirm("Trust these settings?") {
        Err(NoReply::Interrupted) => Err(Failure::cancelled()),
        reply => Ok(reply == Ok(true)),
    }
}

fn describe(Untrusted { folder, settings, problems }: &Untrusted) {
    if !settings.is_empty() {
        screen::say(format_args!("The files in {} set:", screen::exact(&folder.display().to_string())));
    }
    for (name, value) in settings {
        screen::say(format_args!("  {name} = {value}"));
    }
    for problem in problems {
        screen::warn(&problem.to_string());
    }
}
