//! The suite that every [`Store`] must pass. Implement [`Place`], then name the parts that apply:
//!
//! ```ignore
//! omni_store::conformance_tests!(MyPlace::new().await; appends, indexes, inbox, reopening, sharing);
//! ```
//!
//! | Part | For |
//! | --- | --- |
//! | [`appends`], [`indexes`], [`inbox`] | Every store |
//! | [`reopening`] | Stores that outlast their process |
//! | [`sharing`] | Stores that several processes can open at once |
//! | [`exclusive`] | Stores that admit one process |
//!
//! Each check becomes a `#[tokio::test]` with a new, empty place. It panics where the store breaks the
//! port's contract, and returns any error that it did not expect.

pub mod appends;
pub mod exclusive;
pub mod inbox;
pub mod indexes;
pub mod reopening;
pub(crate) mod samples;
pub mod sharing;

use omni_core::Store;
pub use omni_core::store::StoreResult;

/// Where a store keeps its data: a folder, or a database on a server.
pub trait Place {
    type Store: Store;

    /// Opens the place as a new process would.
    fn open(&self) -> impl Future<Output = StoreResult<Self::Store>>;
}

/// Declares a module of tests for each named part of [the suite](crate::conformance).
#[macro_export]
macro_rules! conformance_tests {
    ($place:expr; $($part:ident),+) => {
        $($crate::conformance_tests!(@part $part $place);)+
    };
    (@part appends $place:expr) => {
        $crate::conformance_tests!(@checks appends $place;
            entries_come_back_as_written
            every_range_can_be_read
            an_append_must_follow_the_stored_entries
            epochs_fence_appends
            sending_an_append_again_changes_nothing
            a_refusal_spoils_nothing_else_in_its_group
            runs_and_keys_belong_to_one_session
            a_session_keeps_its_user_and_title
            prefixes_are_stored_once
            names_stay_apart_whatever_they_hold
            a_closed_store_fails_every_call);
    };
    (@part indexes $place:expr) => {
        $crate::conformance_tests!(@checks indexes $place;
            a_session_is_as_recent_as_its_runs
            sessions_are_listed_by_time_in_pages
            runs_are_listed_by_every_filter_in_pages
            a_summary_replaces_the_last_in_every_list
            an_announcement_counts_only_for_its_position
            grants_are_replaced_and_revoked
            deleting_removes_one_session_whole);
    };
    (@part inbox $place:expr) => {
        $crate::conformance_tests!(@checks inbox $place;
            letters_wait_in_order_until_removed
            a_letter_id_is_not_used_again);
    };
    (@part reopening $place:expr) => {
        $crate::conformance_tests!(@checks reopening $place;
            everything_outlasts_closing
            a_new_owner_claims_before_it_appends
            unattended_running_runs_are_orphans_of_a_dead_owner);
    };
    (@part sharing $place:expr) => {
        $crate::conformance_tests!(@checks sharing $place;
            a_running_session_is_owned
            a_session_at_rest_is_free_and_its_old_owner_is_fenced
            a_dead_owner_holds_nothing
            a_released_session_is_an_orphan_while_its_owner_lives
            one_of_two_rival_claims_wins
            a_deleted_session_fences_its_old_owner
            letters_go_to_the_last_claimant
            watch_wakes_for_the_changes_of_others);
    };
    (@part exclusive $place:expr) => {
        $crate::conformance_tests!(@checks exclusive $place;
            a_second_opening_is_refused
            watch_never_wakes);
    };
    (@checks $part:ident $place:expr; $($check:ident)+) => {
        mod $part {
            use super::*;
            $(
                #[tokio::test]
                async fn $check() -> $crate::conformance::StoreResult<()> {
                    $crate::conformance::$part::$check(&$place).await
                }
            )+
        }
    };
}
