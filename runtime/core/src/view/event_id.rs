//! A place in a run's stream.

use std::fmt;
use std::str::FromStr;

use crate::{Code, Epoch, Error, Seq};

/// All that is needed to continue a stream after an event, in any process. The default is the start.
///
/// Written `EPOCH-SEQ[~LEFT][_ATTEMPT.THINKING.TEXT]...`: the last entry read, how many of its events
/// are still to come, and for each open attempt the bytes that have been sent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EventId {
    pub(super) epoch: Epoch,
    pub(super) seq: Seq,
    pub(super) left: usize,
    pub(super) sent: Vec<Sent>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Sent {
    pub(super) attempt: Seq,
    pub(super) thinking: usize,
    pub(super) text: usize,
}

impl EventId {
    /// The place after every event of the entry at `seq`.
    pub fn after(epoch: Epoch, seq: Seq) -> Self {
        Self { epoch, seq, ..Self::default() }
    }

    pub(super) fn sent(&self, attempt: Seq) -> Sent {
        self.sent
            .iter()
            .find(|sent| sent.attempt == attempt)
            .copied()
            .unwrap_or(Sent { attempt, ..Sent::default() })
    }

    pub(super) fn set_sent(&mut self, sent: Sent) {
        self.forget(sent.attempt);
        self.sent.push(sent);
    }

    /// Says whether anything of the attempt had been sent.
    pub(super) fn forget(&mut self, attempt: Seq) -> bool {
        let known = self.sent.iter().position(|sent| sent.attempt == attempt);
        known.map(|index| self.sent.swap_remove(index)).is_some()
    }

    fn parse(id: &str) -> Option<Self> {
        let mut parts = id.trim().split('_');
        let (epoch, rest) = parts.next()?.split_once('-')?;
        let (seq, left) = rest.split_once('~').unwrap_or((rest, "0"));
        let sent = parts.map(|part| {
            let (attempt, offsets) = part.split_once('.')?;
            let (thinking, text) = offsets.split_once('.')?;
            Some(Sent {
                attempt: attempt.parse().ok()?,
                thinking: thinking.parse().ok()?,
                text: text.parse().ok()?,
            })
        });
        let sent = sent.collect::<Option<_>>()?;
        Some(Self { epoch: epoch.parse().ok()?, seq: seq.parse().ok()?, left: left.parse().ok()?, sent })
    }
}

impl FromStr for EventId {
    type Err = Error;

    fn from_str(id: &str) -> Result<Self, Error> {
        Self::parse(id)
            .ok_or_else(|| Error::new(Code::InvalidRequest, "that is not the id of an event of this run"))
    }
}

impl fmt::Display for EventId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.epoch, self.seq)?;
        if self.left > 0 {
            write!(f, "~{}", self.left)?;
        }
        self.sent.iter().try_for_each(|sent| write!(f, "_{}.{}.{}", sent.attempt, sent.thinking, sent.text))
    }
}
