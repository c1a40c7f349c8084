//! What goes with a message: media, and the schema of its answer.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use omni_agent::{Json, Media, Request, media};
use omni_config::Dirs;

use super::exit::{Failure, Outcome};
use super::run::Job;

/// Well over what the runtime takes, so that the runtime's limit is the one that people meet.
const MAX_SCHEMA_FILE_BYTES: u64 = 1 << 20;

/// The media for one message, which the model is known to take.
#[derive(Default)]
pub(super) struct Attachments(Vec<Media>);

impl Attachments {
    /// `place` is a file or a URL.
    pub(super) fn add(&mut self, job: &Job, place: &str) -> Outcome {
        let file = job.settings.dirs.resolve(Path::new(place));
        let is_url = (place.contains("://") || place.starts_with("data:")) && !file.exists();
        let found = if is_url { media::from_url(None, place) } else { media::from_file(file) };
        let found = found.map_err(|error| Failure::usage(error.message))?;
        job.backend.model().takes(&found)?;
        if self.0.iter().chain([&found]).map(media::length).sum::<usize>() > media::MAX_BYTES {
            let limit = media::MAX_BYTES >> 20;
            return Err(Failure::usage(format!(
                "with {place}, the attachments are over {limit} MiB in all: send fewer, or give URLs"
            )));
        }
        self.0.push(found);
        Ok(())
    }

    pub(super) fn all(&self) -> &[Media] {
        &self.0
    }

    pub(super) fn with_text(self, text: String) -> Request {
        self.0.into_iter().fold(Request::new(text), Request::attach)
    }
}

pub(super) fn output_schema(dirs: &Dirs, path: &Path) -> Outcome<Json> {
    let unusable = |cause: &dyn std::fmt::Display| {
        Failure::usage(format!("cannot use {} as --output-schema: {cause}", path.display()))
    };
    let mut bytes = Vec::new();
    File::open(dirs.resolve(path))
        .and_then(|file| file.take(MAX_SCHEMA_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| unusable(&error))?;
    if bytes.len() as u64 > MAX_SCHEMA_FILE_BYTES {
        return Err(unusable(&"it is over 1 MiB"));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => {
            Json::parse(&text).map_err(|error| unusable(&format_args!("it is not JSON: {error}")))
        }
        _ => Err(unusable(&"it is not UTF-8 text")),
    }
}
