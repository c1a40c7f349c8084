//! Tells the operator's address of runs that wait or have ended, at least once.
//!
//! The store is the queue: a run stays marked there until its delivery succeeds. Memory holds only when each
//! may be tried next.

mod delivery;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use omni_agent::store::{RunSummary, Seq};
use omni_agent::{Code, Error, RunId, System};
use omni_config::Settings;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use self::delivery::Courier;

const MAX_IN_FLIGHT: usize = 32;
/// The least time between two looks at the store.
const SWEEP_PAUSE: Duration = Duration::from_millis(50);
/// The store does not signal news while older news is undelivered, so then it is polled at this pace.
const BACKLOG_PAUSE: Duration = Duration::from_millis(500);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(600);

/// One change of one run's status.
type Notice = (RunId, Seq);

#[derive(Clone, Copy, Default)]
struct Attempts {
    failures: u32,
    /// Unset while a delivery is in flight, and after one has succeeded.
    next: Option<Instant>,
    /// The last sweep that found the notice in the store.
    sweep: u64,
}

pub(crate) struct Webhooks {
    system: System,
    courier: Arc<Courier>,
    notices: HashMap<Notice, Attempts>,
    /// Each says whether its notice is done with.
    in_flight: JoinSet<(Notice, bool)>,
}

impl Webhooks {
    pub(crate) fn new(system: &System, settings: &Settings) -> Result<Option<Self>, Error> {
        let (Some(url), Some(secret)) = (&settings.webhook_url, &settings.webhook_secret) else {
            return Ok(None);
        };
        let courier = Arc::new(Courier::new(system.clone(), url, secret)?);
        Ok(Some(Self { system: system.clone(), courier, notices: HashMap::new(), in_flight: JoinSet::new() }))
    }

    pub(crate) async fn run(mut self) {
        for sweep in 0.. {
            let pause = match self.sweep(sweep).await {
                // A long backlog is looked through less often, so that it takes a bounded share of the store's time.
                Ok(()) if self.notices.values().any(|attempts| attempts.failures > 0) => {
                    BACKLOG_PAUSE.max(Duration::from_micros(200 * self.notices.len() as u64))
                }
                Ok(()) => SWEEP_PAUSE,
                Err(error) if error.code == Code::ShuttingDown => return,
                Err(error) => {
                    tracing::warn!("webhooks are held up: {error}");
                    FIRST_RETRY
                }
            };
            sleep(pause).await;
        }
    }

    /// Waits for news, and starts every delivery that is due.
    async fn sweep(&mut self, sweep: u64) -> Result<(), Error> {
        let mut page = self.system.news(None).await?;
        while let Some(last) = page.last().map(|run| run.id.clone()) {
            for run in page {
                self.start_if_due(run, sweep).await;
            }
            page = self.system.news(Some(last)).await?;
        }
        self.notices.retain(|_, attempts| attempts.sweep == sweep);
        Ok(())
    }

    async fn start_if_due(&mut self, run: RunSummary, sweep: u64) {
        while let Some(Ok(outcome)) = self.in_flight.try_join_next() {
            self.settle(outcome);
        }
        let (notice, now) = ((run.id.clone(), run.last_seq), Instant::now());
        let fresh = Attempts { next: Some(now), ..Attempts::default() };
        let attempts = self.notices.entry(notice.clone()).or_insert(fresh);
        attempts.sweep = sweep;
        if attempts.next.take_if(|next| *next <= now).is_none() {
            return;
        }
        if self.in_flight.len() >= MAX_IN_FLIGHT
            && let Some(Ok(outcome)) = self.in_flight.join_next().await
        {
            self.settle(outcome);
        }
        let courier = self.courier.clone();
        self.in_flight.spawn(async move { (notice, courier.announce(&run).await) });
    }

    fn settle(&mut self, (notice, is_done): (Notice, bool)) {
        if let Some(attempts) = self.notices.get_mut(&notice).filter(|_| !is_done) {
            let delay = FIRST_RETRY.saturating_mul(2_u32.saturating_pow(attempts.failures));
            attempts.next = Some(Instant::now() + delay.min(LONGEST_RETRY));
            attempts.failures += 1;
        }
    }
}
