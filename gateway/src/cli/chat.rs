//! `omni chat`.

mod lines;

use std::io::{self, IsTerminal};
use std::path::Path;

use omni_agent::{Code, RunReport, RunStatus, SessionId, System, Turn, new_session_id};
use omni_config::AgentMode;

use self::lines::Lines;
use super::args::AgentArgs;
use super::attach::Attachments;
use super::backend::Backend;
use super::exit::{Exit, Failure, Outcome};
use super::run::{self, Job};
use super::sessions::unfinished_run;
use super::{prompt, screen, setup, view};

const HELP: &str = "\
/model [NAME]   Show the model, or go on with another
/mode [MODE]    Show or set what happens to calls that change things: auto, ask or read-only
/attach PLACE   Send an image, sound or video, from a file or a URL, with your next message
/compact        Shorten what the model is given of this session. The transcript stays whole
/cost           What this session has used
/clear          Start a new session. The old one stays stored
/exit           Leave, as Ctrl-D does
Ctrl-C stops the turn. Alt-Enter starts a new line. Up and Ctrl-R find earlier messages.";

const MODES: [(&str, AgentMode); 3] =
    [("auto", AgentMode::Auto), ("ask", AgentMode::Ask), ("read-only", AgentMode::ReadOnly)];
const RECAP_TURNS: usize = 3;

struct Chat {
    job: Job,
    system: System,
    session: SessionId,
    /// For the next message.
    attachments: Attachments,
    /// Whether messages are typed. If they are piped in, the last that fails sets the exit code.
    is_typed: bool,
}

pub(super) async fn chat(args: AgentArgs) -> Outcome<Exit> {
    let mut job = Job::new(&args)?;
    let is_typed = io::stdin().is_terminal();
    job.manner.can_ask &= is_typed;
    job.manner.shows_context = true;
    let system = job.start().await?;
    let session = match run::session(&system, &args).await {
        Ok(session) => session,
        Err(failure) => return setup::stop(&system, Err(failure)).await,
    };
    let mut chat = Chat { job, system, session, attachments: Attachments::default(), is_typed };
    let outcome = chat.converse().await;
    setup::stop(&chat.system, outcome).await
}

impl Chat {
    async fn converse(&mut self) -> Outcome<Exit> {
        let mut lines = Lines::open(self.is_typed, &self.job.settings.dirs.data_dir)?;
        self.greet().await?;
        let mut exit = Exit::Success;
        while let Some(line) = lines.next().await? {
            let outcome = match command_in(&line) {
                Some(("exit" | "quit", _)) => break,
                Some(("compact", _)) => self.compact().await,
                Some((name, argument)) => self.obey(name, argument).await.map(|()| Exit::Success),
                None => self.send(line).await,
            };
            match outcome.unwrap_or_else(Failure::report) {
                Exit::OutputClosed => return Ok(Exit::OutputClosed),
                Exit::Success => {}
                _ if self.is_typed => {}
                // The next line was not written as an answer, and must not replace the run.
                stop @ (Exit::Waiting | Exit::Cancelled) => return Ok(stop),
                failed => exit = failed,
            }
        }
        self.tell_way_back().await;
        Ok(exit)
    }

    async fn greet(&self) -> Outcome {
        let workspace = self.job.workspace.display();
        screen::note(&format!("{} · mode {} · {workspace}", self.model(), self.mode()));
        if self.is_typed {
            screen::note("Type /help for commands. Ctrl-C stops a turn, and Ctrl-D leaves.");
        }
        let turns = self.turns().await?;
        if !turns.is_empty() {
            screen::say("");
            screen::note(&format!(
                "Session {} has {} so far.",
                self.session,
                screen::plural(turns.len(), "turn")
            ));
            turns.iter().skip(turns.len().saturating_sub(RECAP_TURNS)).for_each(view::recap);
        }
        // The chat is of use even if this fails.
        let _ = self.offer_unfinished_run().await.map_err(Failure::report);
        Ok(())
    }

    async fn offer_unfinished_run(&self) -> Outcome {
        let Some(run) = unfinished_run(&self.system, &self.session).await? else { return Ok(()) };
        let question = match run.status {
            RunStatus::Waiting => "The last run is waiting for you. Answer it now?",
            _ => "The last run has not finished. Resume it?",
        };
        if self.job.manner.can_ask && prompt::confirm(question) == Ok(true) {
            let report = self.job.follower(&self.system).await?.resume(&run.id, None).await?;
            self.offer_to_continue(report).await?;
        } else if self.is_typed {
            screen::note(
                "Your next message settles it: as the answer to a request for input, or else in its place.",
            );
        }
        Ok(())
    }

    async fn send(&mut self, text: String) -> Outcome<Exit> {
        let message = std::mem::take(&mut self.attachments).with_text(text);
        let report = self.job.send(&self.system, &self.session, message, self.is_typed).await?;
        self.offer_to_continue(report).await
    }

    async fn compact(&self) -> Outcome<Exit> {
        if self.turns().await?.is_empty() {
            screen::note("There is nothing to compact yet.");
            return Ok(Exit::Success);
        }
        Ok(self.job.compact(&self.system, &self.session).await?.status.into())
    }

    fn attach(&mut self, argument: &str) -> Outcome {
        if argument.is_empty() {
            return Err(Failure::usage("name a file or a URL, as in /attach screenshot.png"));
        }
        // A terminal quotes the name of a file that is dropped on it.
        let is_literal = self.job.settings.dirs.resolve(Path::new(argument)).exists();
        let word = shlex::split(argument)
            .filter(|words| words.len() == 1 && !is_literal)
            .map(|words| words.concat());
        self.attachments.add(&self.job, word.as_deref().unwrap_or(argument))?;
        let mentions: Vec<_> = self.attachments.all().iter().map(view::mention).collect();
        screen::note(&format!("Your next message has {}.", mentions.join(" ")));
        Ok(())
    }

    async fn offer_to_continue(&self, mut report: RunReport) -> Outcome<Exit> {
        while self.job.manner.can_ask
            && report.reason.is_some_and(Code::is_limit)
            && prompt::confirm("Continue?") == Ok(true)
        {
            report = self.job.send(&self.system, &self.session, "Continue.".into(), false).await?;
        }
        Ok(report.status.into())
    }

    async fn obey(&mut self, name: &str, argument: &str) -> Outcome {
        match name {
            "help" => screen::say(HELP),
            "model" => {
                if !argument.is_empty() {
                    let mut job = self.job.clone();
                    job.backend = Backend::choose(&job.settings, Some(argument))?;
                    job.manner.model = Some(argument.to_owned());
                    self.switch_to(job).await?;
                }
                screen::note(&format!("The model is {}.", self.model()));
            }
            "mode" => {
                if !argument.is_empty() {
                    let known = MODES.iter().find(|(name, _)| name.eq_ignore_ascii_case(argument));
                    let mut job = self.job.clone();
                    job.settings.agent_mode =
                        known.ok_or_else(|| Failure::usage("the modes are auto, ask and read-only"))?.1;
                    self.switch_to(job).await?;
                }
                screen::note(&format!("The mode is {}.", self.mode()));
            }
            "attach" => self.attach(argument)?,
            "cost" => screen::note(&view::spending(self.turns().await?.iter().map(|turn| &turn.report))),
            "clear" => {
                self.tell_way_back().await;
                (self.session, self.attachments) = (new_session_id(), Attachments::default());
                screen::note("This is a new session.");
            }
            _ => return Err(Failure::usage(format!("there is no command /{name}: /help lists them"))),
        }
        Ok(())
    }

    /// A system's agents and policy are fixed, and some stores open only once at a time.
    async fn switch_to(&mut self, job: Job) -> Outcome {
        self.system.shutdown().await?;
        self.system = job.start().await?;
        self.job = job;
        Ok(())
    }

    async fn turns(&self) -> Outcome<Vec<Turn>> {
        match self.system.transcript(&self.session).await {
            Err(error) if error.code == Code::NotFound => Ok(Vec::new()),
            turns => Ok(turns?),
        }
    }

    async fn tell_way_back(&self) {
        if self.system.session(&self.session).await.is_ok() {
            screen::note(&format!(
                "To come back: omni chat --session {}",
                screen::shell_word(self.session.as_str())
            ));
        }
    }

    fn model(&self) -> String {
        self.job.backend.model().info().name.clone()
    }

    fn mode(&self) -> &'static str {
        MODES.iter().find(|(_, mode)| *mode == self.job.settings.agent_mode).map_or("", |(name, _)| name)
    }
}

/// A command's name and argument. A path such as `/usr/bin`, or pasted lines, make a message.
fn command_in(line: &str) -> Option<(&str, &str)> {
    let line = line.trim().strip_prefix('/').filter(|line| !line.contains('\n'))?;
    let (name, argument) = line.split_once(' ').unwrap_or((line, ""));
    (!name.is_empty() && name.chars().all(|c| c.is_ascii_alphabetic())).then(|| (name, argument.trim()))
}
