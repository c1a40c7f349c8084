//! Media: whole in a transcript, and only mentioned in an event.

use omni_agent::{Media, MediaKind, MediaSource, Text, media};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa::openapi::Object;

use super::one_of;

/// A block that can be sent again as it is.
#[derive(Serialize, ToSchema)]
pub(super) struct MediaBody<'a> {
    #[schema(schema_with = kinds)]
    r#type: MediaKind,
    #[schema(inline)]
    source: Source<'a>,
}

#[derive(Serialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Source<'a> {
    Url {
        #[schema(value_type = String)]
        url: &'a Text,
    },
    Base64 {
        media_type: &'a str,
        #[schema(value_type = String)]
        data: &'a Text,
    },
}

impl<'a> From<&'a Media> for MediaBody<'a> {
    fn from(media: &'a Media) -> Self {
        let source = match &media.source {
            MediaSource::Url(url) => Source::Url { url },
            MediaSource::Data { media_type, base64 } => Source::Base64 { media_type, data: base64 },
        };
        Self { r#type: media.kind, source }
    }
}

/// Media without its data, which the transcript has.
#[derive(Serialize, ToSchema)]
pub(crate) struct MediaMention<'a> {
    #[schema(schema_with = kinds)]
    r#type: MediaKind,
    /// Null for data, as the other two are for an address.
    #[schema(value_type = Option<String>)]
    url: Option<&'a Text>,
    media_type: Option<&'a str>,
    bytes: Option<usize>,
}

impl<'a> From<&'a Media> for MediaMention<'a> {
    fn from(media: &'a Media) -> Self {
        let (url, media_type) = match &media.source {
            MediaSource::Url(url) => (Some(url), None),
            MediaSource::Data { media_type, .. } => (None, Some(media_type.as_str())),
        };
        Self { r#type: media.kind, url, media_type, bytes: media_type.map(|_| media::length(media)) }
    }
}

fn kinds() -> Object {
    one_of(&["image", "audio", "video"])
}
