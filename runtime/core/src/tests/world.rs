//! A session with its agent, store, model, tools and one reader, all moved by a seeded hand.

use std::collections::HashSet;
use std::sync::Arc;

use fastrand::Rng;

use crate::journal::{Access, Compaction, Replied, Summary, Verdict};
use crate::machine::{AgentMachine, AgentRules, Effect, Input, Stage, tidy_reply};
use crate::view::{Live, Reader, Source};
use crate::*;

const ROOT: &AgentPath = &AgentPath::ROOT;

pub(super) struct World {
    pub rng: Rng,
    pub book: Book,
    pub machine: AgentMachine,
    rules: AgentRules,
    /// What a crash cannot lose.
    durable: Seq,
    /// Work that has been started, including some that has since been abandoned.
    work: Vec<(Seq, Effect)>,
    live: Vec<Live>,
    runs_made: u128,
    /// The input that has been acknowledged, and the calls that must never run again.
    pub acknowledged: Vec<String>,
    effects_done: HashSet<CallId>,
    pub followers: Vec<Follower>,
}

/// A client of one run, which keeps nothing of the stream but its text and its last id.
pub(super) struct Follower {
    pub run: RunId,
    reader: Reader,
    pub text: String,
    step_start: usize,
    pub calls: Vec<CallId>,
    pub results: Vec<CallId>,
    pub ends: usize,
}

pub(super) fn session() -> SessionId {
    "s".parse().unwrap()
}

impl World {
    pub(super) fn new(seed: u64) -> Self {
        let model = ModelInfo { name: "m".into(), context_tokens: 1000, price: None };
        Self {
            rng: Rng::with_seed(seed),
            book: Book::open(session(), Vec::new()).unwrap(),
            machine: AgentMachine::default(),
            rules: AgentRules {
                prefix: Arc::new(Prefix::new("p".into(), vec![])),
                basis: String::new(),
                fallbacks: vec![model.clone()],
                model,
                max_steps: 6,
                max_retries: 2,
            },
            durable: 0,
            work: Vec::new(),
            live: Vec::new(),
            runs_made: 0,
            acknowledged: Vec::new(),
            effects_done: HashSet::new(),
            followers: Vec::new(),
        }
    }

    pub(super) fn stir(&mut self) {
        match self.rng.u32(..100) {
            0..10 => self.submit(),
            10..45 => self.finish_work(),
            45..60 => self.stream_text(),
            60..70 => self.answer(),
            70..73 => self.cancel(),
            73..78 => self.crash(),
            78..80 => self.panic(),
            _ => self.read_some(),
        }
        // The agent is not always first to the lock.
        if self.rng.u32(..4) > 0 {
            self.drive(None);
        }
        self.commit();
    }

    /// Lets every run end.
    pub(super) fn settle(&mut self) {
        while self.book.active().is_some() {
            self.drive(None);
            self.answer();
            self.finish_work();
        }
        self.commit();
        (0..self.followers.len()).for_each(|follower| self.read(follower, usize::MAX));
    }

    pub(super) fn drive(&mut self, mut result: Option<(Seq, Input)>) {
        loop {
            let run = self.book.active().map(|run| run.id.clone());
            for (stamp, effect) in self.book.drive(ROOT, &mut self.machine, &self.rules, result.take()) {
                match &effect {
                    Effect::CallModel(call) => assert_valid(&call.history.messages),
                    Effect::Compact(call, _) => assert_valid(&call.history.messages),
                    Effect::RunTool(call) if call.name == "once" => {
                        assert!(self.book.barrier() >= stamp, "a side effect starts before it is stored");
                        assert!(self.effects_done.insert(call.id.clone()), "{} ran twice", call.id);
                    }
                    Effect::RunTool(_) => {}
                }
                self.work.push((stamp, effect));
            }
            if self.book.active().map(|run| run.id.clone()) == run {
                return;
            }
        }
    }

    /// The entries as they would come back from a store.
    pub(super) fn stored(&self, count: usize) -> Vec<Entry> {
        let round_trip =
            |entry: &Arc<Entry>| serde_json::from_str(&serde_json::to_string(entry).unwrap()).unwrap();
        self.book.entries().iter().take(count).map(round_trip).collect()
    }

    fn commit(&mut self) {
        self.book.take_unsaved();
        self.durable = self.durable.max(self.book.barrier());
    }

    fn submit(&mut self) {
        self.runs_made += 1;
        let (run, input) = (RunId::from_number(self.runs_made), format!("message {}", self.runs_made));
        let modes =
            [OnBusy::Queue, OnBusy::Queue, OnBusy::Steer, OnBusy::Steer, OnBusy::Interrupt, OnBusy::Reject];
        let submission = Submission {
            run: run.clone(),
            caller: Caller::Operator,
            user: UserId::default(),
            spec: Arc::new(RunSpec { input: input.as_str().into(), ..RunSpec::default() }),
            on_busy: self.rng.choice(modes).unwrap(),
            max_queued: 3,
        };
        let Ok(taken_by) = self.book.submit(&submission) else { return };
        self.acknowledged.push(input);
        if taken_by == run {
            let reader = Reader::new(session(), Default::default());
            let (text, calls, results) = Default::default();
            self.followers.push(Follower { run, reader, text, step_start: 0, calls, results, ends: 0 });
        }
    }

    fn stream_text(&mut self) {
        let Some((attempt, _)) = self.work.iter().find(|(_, effect)| matches!(effect, Effect::CallModel(_)))
        else {
            return;
        };
        if self.live.iter().all(|live| live.attempt != *attempt) {
            let (thinking, text) = Default::default();
            self.live.push(Live {
                attempt: *attempt,
                agent: AgentPath::ROOT,
                call: None,
                thinking,
                text,
                dropped: 0,
            });
        }
        let live = self.live.iter_mut().find(|live| live.attempt == *attempt).unwrap();
        live.text.push(self.rng.choice(['a', '\n', '"', '界', '🙂']).unwrap());
    }

    fn finish_work(&mut self) {
        if self.work.is_empty() {
            return;
        }
        let (stamp, effect) = self.work.remove(self.rng.usize(..self.work.len()));
        let streamed = self.live.extract_if(.., |live| live.attempt == stamp).next().map(|live| live.text);
        let input = match effect {
            Effect::RunTool(call) => {
                let result =
                    if self.rng.bool() { ToolResult::success("ok") } else { ToolResult::failure("no") };
                Input::ToolDone { call: call.id, result }
            }
            Effect::CallModel(_) | Effect::Compact(..) if self.rng.u32(..5) == 0 => {
                let codes =
                    [Code::ModelFailed, Code::ModelFailed, Code::ContextOverflow, Code::ReasoningRejected];
                let error = ModelError {
                    transient: self.rng.bool(),
                    ..ModelError::permanent(self.rng.choice(codes).unwrap(), "x")
                };
                Input::ModelFailed { error, jitter: self.rng.f64(), wasted: Default::default() }
            }
            Effect::Compact(call, plan) => {
                Input::Compacted(Box::new(self.compaction(&call.history.messages, plan.stage)))
            }
            Effect::CallModel(_) => Input::Replied(Box::new(self.reply(stamp, streamed.unwrap_or_default()))),
        };
        self.drive(Some((stamp, input)));
    }

    fn compaction(&mut self, messages: &[Message], stage: Stage) -> Compaction {
        let position = self.rng.usize(..=messages.len());
        let through =
            (0..=position).rfind(|at| !matches!(messages.get(*at), Some(Message::Tool(_)))).unwrap();
        let kept =
            (0..through).filter(|at| matches!(messages[*at], Message::User(_)) && self.rng.bool()).collect();
        let summary =
            matches!(stage, Stage::Summarise(_)).then(|| Summary { through, kept, text: "notes".into() });
        let wants_summary = summary.is_none() && self.rng.bool();
        Compaction {
            replaced: vec![(position, "cut".into())],
            wants_summary,
            summary,
            ..Compaction::default()
        }
    }

    fn reply(&mut self, stamp: Seq, streamed: String) -> Replied {
        let rng = &mut self.rng;
        let mut raw_call = |_| RawCall {
            id: rng.choice(["", "a", "a", "b"]).unwrap().into(),
            name: rng.choice(["read", "once", "again", "gated", "input", "bad name"]).unwrap().into(),
            arguments: rng.choice(["{}", "{}", "{}", "", "{\n\"a\": 1}", "{\"a\":", "[]"]).unwrap().into(),
            opaque: None,
        };
        let calls: Vec<_> = (0..3).map(&mut raw_call).collect();
        let reply = Reply {
            text: streamed + rng.choice(["", "end"]).unwrap(),
            calls: calls.into_iter().take(rng.usize(..4)).collect(),
            finish: if rng.u32(..10) == 0 { Finish::Length } else { Finish::Stop },
            ..Reply::default()
        };
        let finish = reply.finish;
        let (message, defects) = tidy_reply(reply, stamp, "m");
        let verdict = |(call, defect): (&ToolCall, Option<String>)| match (defect, call.name.as_str()) {
            (Some(defect), _) => Verdict::Refuse(defect),
            (_, "read") => Verdict::Run(Access::Read),
            (_, "once") => Verdict::Run(Access::Once),
            (_, "again") => Verdict::Run(Access::Repeatable),
            (_, "gated") => Verdict::Ask(
                Question::Approval { operator_only: false, command: None, asks: None },
                Access::Once,
            ),
            (_, "input") => Verdict::Ask(Question::Input { fields: Vec::new(), context: None }, Access::Read),
            _ => Verdict::Refuse("unknown".into()),
        };
        let verdicts = message.calls.iter().zip(defects).map(verdict).collect();
        Replied { message, verdicts, finish, rewritten: rng.u32(..8) == 0, ..Replied::default() }
    }

    fn answer(&mut self) {
        let Some(run) = self.book.active() else { return };
        let Some(pending) = self.rng.choice(run.pending().collect::<Vec<_>>()) else { return };
        let answer = match pending.question {
            _ if self.rng.u32(..3) == 0 => Answer::Deny { reason: None },
            Question::Approval { .. } => Answer::Approve(Scope::Once),
            Question::Input { .. } => Answer::Values(Json::empty_object()),
        };
        let (run, call) = (run.id.clone(), pending.tool_call_id);
        self.book.answer(&run, &call, answer.clone(), &Caller::Operator).unwrap();
        assert_eq!(
            self.book.answer(&run, &call, answer, &Caller::Operator).unwrap_err().code,
            Code::Conflict
        );
    }

    fn cancel(&mut self) {
        let runs: Vec<_> = self.book.ledger().unfinished().map(|run| run.id.clone()).collect();
        if let Some(run) = self.rng.choice(runs) {
            assert!(self.book.cancel(&run));
            assert!(!self.book.cancel(&run));
        }
    }

    /// Loses the process, and any number of the appends that nothing had waited for.
    fn crash(&mut self) {
        let mut kept = self.rng.usize(self.durable as usize..=self.book.entries().len());
        // A run's end and the start of the next are one append.
        kept +=
            usize::from(self.book.entries().get(kept).is_some_and(|entry| entry.record == Record::Started));
        self.book = Book::open(session(), self.stored(kept)).unwrap();
        self.durable = kept as Seq;
        self.book.take_over();
        self.forget_the_agent();
    }

    fn panic(&mut self) {
        self.book.recover(ROOT, Some("oops".into()));
        self.forget_the_agent();
    }

    fn forget_the_agent(&mut self) {
        (self.machine, self.work, self.live) = Default::default();
        self.book.enrol(ROOT);
    }

    fn read_some(&mut self) {
        if !self.followers.is_empty() {
            let (follower, count) = (
                self.rng.usize(self.followers.len().saturating_sub(3)..self.followers.len()),
                self.rng.usize(1..9),
            );
            self.read(follower, count);
        }
    }

    fn read(&mut self, follower: usize, count: usize) {
        let follower = &mut self.followers[follower];
        let entries = self.book.entries().iter().filter(|entry| entry.run == follower.run).cloned().collect();
        let source = Source { entries, live: std::mem::take(&mut self.live) };
        for _ in 0..count {
            if self.rng.u32(..3) == 0 {
                follower.reader = Reader::new(session(), follower.reader.id().to_string().parse().unwrap());
            }
            match follower.reader.next(&source) {
                None => break,
                Some(Event::Step { .. }) => follower.step_start = follower.text.len(),
                Some(Event::Content { delta }) => follower.text += &delta,
                Some(Event::Discard { step: 0 }) => {
                    (follower.text, follower.calls, follower.results) = Default::default()
                }
                Some(Event::Discard { .. }) => follower.text.truncate(follower.step_start),
                Some(Event::ToolCall { tool_call_id, .. }) => follower.calls.push(tool_call_id),
                Some(Event::ToolResult { tool_call_id, .. }) => follower.results.push(tool_call_id),
                Some(Event::Ended(_)) => follower.ends += 1,
                Some(_) => {}
            }
        }
        self.live = source.live;
    }
}

/// What a strict provider demands of a request.
pub(super) fn assert_valid(history: &[Message]) {
    let mut messages = history.iter();
    while let Some(message) = messages.next() {
        let Message::Assistant(assistant) = message else {
            assert!(matches!(message, Message::User(_)), "a result with no call in {history:#?}");
            continue;
        };
        assert!(!assistant.calls.is_empty() || !assistant.text.is_empty());
        let wire_ids: HashSet<_> = assistant
            .calls
            .iter()
            .map(|c| c.provider_id.as_ref().map_or(c.id.to_string(), Text::to_string))
            .collect();
        assert!(wire_ids.len() == assistant.calls.len() && !wire_ids.contains(""));
        for call in &assistant.calls {
            assert!(call.arguments.is_object() && legal_tool_name(&call.name) == call.name);
            assert!(
                matches!(messages.next(), Some(Message::Tool(result)) if result.id == call.id),
                "{history:#?}"
            );
        }
    }
}
