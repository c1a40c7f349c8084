//! The [`Store`] port for a blocking engine inside this process.

/// Implements the port by running each call on a [`crate::worker::Worker`], as the engine's method of the
/// same name. `$reader` and `$writer` are the store's fields that hold the workers; the store supplies
/// `wait_for_change` and `shut`.
macro_rules! impl_store {
    ($store:ty, reader: $reader:ident, writer: $writer:ident) => {
        const _: () = {
            use omni_core::store::*;
            use omni_core::{Entry, Grant, Prefix, RunId, Seq, SessionId, UserId};

            #[async_trait::async_trait]
            impl Store for $store {
                async fn commit(&self, appends: Vec<Append>) -> Vec<StoreResult<()>> {
                    let count = appends.len();
                    let results = self.$writer.run(move |engine| engine.commit(&appends)).await;
                    results.unwrap_or_else(|error| vec![Err(error); count])
                }

                async fn read(&self, session: &SessionId, first: Seq, last: Seq) -> StoreResult<Vec<Entry>> {
                    let session = session.clone();
                    self.$reader.run(move |engine| engine.read(&session, first, last)).await
                }

                async fn prefix(&self, hash: &str) -> StoreResult<Option<Prefix>> {
                    let hash = hash.to_owned();
                    self.$reader.run(move |engine| engine.prefix(&hash)).await
                }

                async fn session(&self, id: &SessionId) -> StoreResult<Option<SessionSummary>> {
                    let id = id.clone();
                    self.$reader.run(move |engine| engine.session(&id)).await
                }

                async fn sessions(&self, query: &SessionQuery) -> StoreResult<Vec<SessionSummary>> {
                    let query = query.clone();
                    self.$reader.run(move |engine| engine.sessions(&query)).await
                }

                async fn run(&self, id: &RunId) -> StoreResult<Option<RunSummary>> {
                    let id = id.clone();
                    self.$reader.run(move |engine| engine.run(&id)).await
                }

                async fn runs(&self, query: &RunQuery) -> StoreResult<Vec<RunSummary>> {
                    let query = query.clone();
                    self.$reader.run(move |engine| engine.runs(&query)).await
                }

                async fn keyed_run(&self, user: &UserId, key: &str) -> StoreResult<Option<KeyedRun>> {
                    let (user, key) = (user.clone(), key.to_owned());
                    self.$reader.run(move |engine| engine.keyed_run(&user, &key)).await
                }

                async fn orphans(&self) -> StoreResult<Vec<SessionId>> {
                    self.$reader.run(|engine| engine.orphans()).await
                }

                async fn delete(&self, session: &SessionId) -> StoreResult<bool> {
                    let session = session.clone();
                    self.$writer.run(move |engine| engine.delete(&session)).await
                }

                async fn post(&self, session: &SessionId, letter: &Letter) -> StoreResult<()> {
                    let (session, letter) = (session.clone(), letter.clone());
                    self.$writer.run(move |engine| engine.post(&session, &letter)).await
                }

                async fn letters(&self) -> StoreResult<Vec<PostedLetter>> {
                    self.$reader.run(|engine| engine.letters()).await
                }

                async fn remove_letter(&self, id: u64) -> StoreResult<()> {
                    self.$writer.run(move |engine| engine.remove_letter(id)).await
                }

                async fn watch(&self, seen: u64) -> u64 {
                    self.wait_for_change(seen).await
                }

                async fn grants(&self, user: &UserId) -> StoreResult<Vec<Grant>> {
                    let user = user.clone();
                    self.$reader.run(move |engine| engine.grants(&user)).await
                }

                async fn revoke(&self, user: &UserId, tool: &str, prefix: &str) -> StoreResult<bool> {
                    let (user, tool, prefix) = (user.clone(), tool.to_owned(), prefix.to_owned());
                    self.$writer.run(move |engine| engine.revoke(&user, &tool, &prefix)).await
                }

                async fn mark_announced(&self, run: &RunId, last_seq: Seq) -> StoreResult<()> {
                    let run = run.clone();
                    self.$writer.run(move |engine| engine.mark_announced(&run, last_seq)).await
                }

                async fn close(&self) -> StoreResult<()> {
                    self.shut().await
                }
            }
        };
    };
}

pub(crate) use impl_store;
