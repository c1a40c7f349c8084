//! Holds a reply at a chosen point, so that a test can act there without sleeping.

use std::time::Duration;

use tokio::sync::watch;

/// A test that waits this long has failed.
const PATIENCE: Duration = Duration::from_secs(60);

/// Clones are the same gate, and any number of replies may wait at it.
#[derive(Clone, Debug, Default)]
pub struct Gate(watch::Sender<State>);

#[derive(Debug, Default)]
struct State {
    arrivals: usize,
    hung_up: bool,
    released: bool,
}

impl Gate {
    pub fn new() -> Self {
        Self::default()
    }

    /// Waits until a reply is held here, with all that comes before the gate sent.
    pub async fn reached(&self) {
        self.reached_by(1).await;
    }

    /// Waits until `replies` replies in all have come to the gate.
    pub async fn reached_by(&self, replies: usize) {
        self.expect("too few replies reached the gate", |state| state.arrivals >= replies).await;
    }

    /// Waits until a client has closed its connection while its reply was held.
    pub async fn hung_up(&self) {
        self.expect("the client did not hang up", |state| state.hung_up).await;
    }

    /// Lets the held replies go on, and all later ones pass.
    pub fn release(&self) {
        self.0.send_modify(|state| state.released = true);
    }

    /// Holds a reply. Returns false if `hang_up` came before the release.
    pub(super) async fn pass(&self, hang_up: impl Future) -> bool {
        self.0.send_modify(|state| state.arrivals += 1);
        tokio::select! {
            () = self.until(|state| state.released) => true,
            _ = hang_up => {
                self.0.send_modify(|state| state.hung_up = true);
                false
            }
        }
    }

    async fn until(&self, condition: impl FnMut(&State) -> bool) {
        self.0.subscribe().wait_for(condition).await.expect("we hold the sender");
    }

    async fn expect(&self, failure: &str, condition: impl FnMut(&State) -> bool) {
        tokio::time::timeout(PATIENCE, self.until(condition)).await.expect(failure);
    }
}
