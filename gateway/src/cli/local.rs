//! What people see while the local model gets ready.

use std::sync::{Mutex, PoisonError};

use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use omni_agent::local::Stage;

use super::screen;

/// Smaller files arrive too quickly to be worth a line.
const NOTABLE_BYTES: u64 = 10 << 20;
const BAR: &str = "{wide_bar} {bytes} of {total_bytes}, {eta} left";

/// Names each long stage with its size, and on a terminal draws a bar for it.
pub(super) fn progress() -> impl Fn(Stage) + Send + Sync {
    let current = Mutex::new(None::<(String, ProgressBar)>);
    move |stage| {
        let mut current = current.lock().unwrap_or_else(PoisonError::into_inner);
        let (title, done, total) = match stage {
            Stage::Downloading { file, done, total } if total >= NOTABLE_BYTES => {
                (format!("Downloading {file}"), done, total)
            }
            Stage::Quantising { done, total } => ("Quantising the weights".to_owned(), done, total),
            _ => return *current = None,
        };
        current.take_if(|(shown, _)| *shown != title);
        let (_, bar) = current.get_or_insert_with(|| {
            screen::say(format_args!("{title} ({}). This is done once.", HumanBytes(total)));
            let style = ProgressStyle::with_template(BAR).unwrap_or_else(|_| ProgressStyle::default_bar());
            (title, ProgressBar::new(total).with_style(style))
        });
        bar.set_position(done);
    }
}
