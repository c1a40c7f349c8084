//! What must hold however cancels, steers, errors, panics and crashes fall.

use std::ops::Range;

use super::world::{World, assert_valid, session};
use crate::ledger::Ledger;
use crate::machine::{AgentMachine, Fact, Machine};
use crate::view::transcript;
use crate::*;

const SEEDS: Range<u64> = 0..80;
const STIRS: usize = 150;

fn stirred(seed: u64) -> World {
    let mut world = World::new(seed);
    world.book.enrol(&AgentPath::ROOT);
    (0..STIRS).for_each(|_| world.stir());
    world
}

#[test]
fn replay_equals_live_state() {
    for seed in SEEDS {
        let mut world = stirred(seed);
        for _ in 0..5 {
            (0..7).for_each(|_| world.stir());
            world.drive(None);
            let (mut ledger, mut machine) = (Ledger::default(), AgentMachine::default());
            for entry in world.stored(usize::MAX) {
                ledger.apply(&entry.into(), &mut |_, fact: Fact| machine.apply(&fact));
            }
            assert_eq!(&ledger, world.book.ledger(), "seed {seed}");
            assert_eq!(machine, world.machine, "seed {seed}");
        }
    }
}

#[test]
fn every_run_ends_and_no_acknowledged_message_is_lost() {
    for seed in SEEDS {
        let mut world = stirred(seed);
        world.settle();
        assert_valid(world.machine.history());
        let entries = world.stored(usize::MAX);
        let said: Vec<String> = (entries.iter())
            .filter_map(|entry| match &entry.record {
                Record::Accepted(spec) => Some(spec.input.text().to_string()),
                Record::Steered { input, .. } => Some(input.text().to_string()),
                Record::Answered { answer: Answer::Words(words), .. } => Some(words.to_string()),
                _ => None,
            })
            .collect();
        assert_eq!(said, world.acknowledged, "seed {seed}");
        assert!(
            transcript(&session(), &entries).iter().all(|turn| turn.report.status.is_finished()),
            "seed {seed}"
        );
    }
}

#[test]
fn a_reader_that_comes_and_goes_ends_with_exactly_the_stored_run() {
    for seed in SEEDS {
        let mut world = stirred(seed);
        world.settle();
        let turns = transcript(&session(), &world.stored(usize::MAX));
        assert_eq!(turns.len(), world.followers.len());
        for (turn, follower) in turns.iter().zip(&mut world.followers) {
            let replies = || {
                turn.messages.iter().filter_map(|message| match message {
                    Message::Assistant(reply) => Some(reply),
                    _ => None,
                })
            };
            assert_eq!(
                follower.text,
                replies().map(|reply| reply.text.decode()).collect::<String>(),
                "seed {seed}"
            );
            let calls: Vec<_> =
                replies().flat_map(|reply| &reply.calls).map(|call| call.id.clone()).collect();
            assert_eq!(follower.calls, calls, "seed {seed}");
            follower.calls.sort();
            follower.results.sort();
            assert_eq!((&follower.results, follower.ends), (&follower.calls, 1), "seed {seed}");
        }
    }
}

#[test]
fn a_fork_from_any_entry_is_at_rest_with_valid_history() {
    for seed in SEEDS {
        let mut world = stirred(seed);
        let cut = world.rng.usize(2..=world.book.entries().len());
        let mut ids = 1000..;
        let new_id = || RunId::from_number(ids.next().unwrap());
        let fork = Book::fork("fork".parse().unwrap(), session(), world.stored(cut), 0, new_id).unwrap();
        assert_eq!(fork.ledger().unfinished().count(), 0, "seed {seed}");
        let (mut ledger, mut machine) = (Ledger::default(), AgentMachine::default());
        for entry in fork.entries() {
            ledger.apply(entry, &mut |_, fact: Fact| machine.apply(&fact));
        }
        assert_valid(machine.history());
    }
}
