//! Images, audio and video in a conversation.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Text;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Media {
    pub kind: MediaKind,
    pub source: MediaSource,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MediaKind {
    Image,
    Audio,
    Video,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MediaSource {
    /// Passed on to the provider. The runtime never fetches it.
    Url(Text),
    Data {
        media_type: String,
        base64: Text,
    },
}

impl Media {
    /// The bytes of text that would take about as many tokens. Providers count pixels and seconds, not bytes.
    pub fn size(&self) -> usize {
        const IMAGE: usize = 4800;
        match (self.kind, &self.source) {
            (MediaKind::Audio | MediaKind::Video, MediaSource::Data { base64, .. }) => {
                IMAGE.max(base64.encoded().len() / 200)
            }
            _ => IMAGE,
        }
    }
}

impl fmt::Display for MediaKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
