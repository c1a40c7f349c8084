//! A request's `message`: a string, or blocks of text and media.

use std::fmt;

use omni_agent::{Block, Code, Content, Error, Media, MediaKind, Text, media};
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use utoipa::openapi::{ArrayBuilder, Object, OneOfBuilder, Type};
use utoipa::{PartialSchema, ToSchema};

pub(super) fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Content, D::Error> {
    deserializer.deserialize_any(MessageVisitor)
}

pub(super) fn schema() -> OneOfBuilder {
    OneOfBuilder::new()
        .item(Object::with_type(Type::String))
        .item(ArrayBuilder::new().items(ContentBlock::schema()))
}

struct MessageVisitor;

impl<'de> Visitor<'de> for MessageVisitor {
    type Value = Content;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string or a list of content blocks")
    }

    fn visit_str<E>(self, text: &str) -> Result<Content, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Content, A::Error> {
        let mut blocks = Vec::new();
        while let Some(Checked(block)) = list.next_element()? {
            blocks.push(block);
        }
        Ok(Content(blocks))
    }
}

/// A block is checked as it is read, so that an error names its place in the list.
#[derive(Deserialize)]
#[serde(try_from = "ContentBlock")]
struct Checked(Block);

/// The last three are OpenAI's shapes.
#[derive(Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ContentBlock {
    Text {
        #[schema(value_type = String)]
        text: Text,
    },
    Image {
        #[schema(inline)]
        source: Source,
    },
    Audio {
        #[schema(inline)]
        source: Source,
    },
    Video {
        #[schema(inline)]
        source: Source,
    },
    ImageUrl {
        #[schema(inline)]
        image_url: Address,
    },
    InputAudio {
        #[schema(inline)]
        input_audio: Sound,
    },
    VideoUrl {
        #[schema(inline)]
        video_url: Address,
    },
}

/// Either `url`, or `data` in base64.
#[derive(Deserialize, ToSchema)]
struct Source {
    #[schema(inline)]
    r#type: Option<SourceType>,
    /// An http, https or data URL. The server never fetches it.
    url: Option<String>,
    /// Needed only if the data does not show it.
    media_type: Option<String>,
    data: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum SourceType {
    Url,
    Base64,
}

#[derive(Deserialize, ToSchema)]
struct Address {
    /// An http, https or data URL. The server never fetches it.
    url: String,
}

#[derive(Deserialize, ToSchema)]
struct Sound {
    /// Base64, or a URL.
    data: String,
    /// Such as `wav` or `mp3`. Needed only if the data does not show it.
    format: Option<String>,
}

impl TryFrom<ContentBlock> for Checked {
    type Error = Error;

    fn try_from(block: ContentBlock) -> Result<Self, Error> {
        let media = match block {
            ContentBlock::Text { text } => return Ok(Self(Block::Text(text))),
            ContentBlock::Image { source } => source.media(MediaKind::Image),
            ContentBlock::Audio { source } => source.media(MediaKind::Audio),
            ContentBlock::Video { source } => source.media(MediaKind::Video),
            ContentBlock::ImageUrl { image_url } => media::from_url(Some(MediaKind::Image), &image_url.url),
            ContentBlock::InputAudio { input_audio } => input_audio.media(),
            ContentBlock::VideoUrl { video_url } => media::from_url(Some(MediaKind::Video), &video_url.url),
        };
        Ok(Self(Block::Media(media?)))
    }
}

impl Source {
    fn media(self, kind: MediaKind) -> Result<Media, Error> {
        match (self.r#type, self.url, self.data) {
            (None | Some(SourceType::Url), Some(url), None) => media::from_url(Some(kind), &url),
            (None | Some(SourceType::Base64), None, Some(data)) => {
                media::from_base64(kind, self.media_type.as_deref(), &data)
            }
            _ => Err(Error::new(
                Code::InvalidRequest,
                "a source has either a url, with the type `url`, or data, with the type `base64`",
            )),
        }
    }
}

impl Sound {
    fn media(self) -> Result<Media, Error> {
        // Base64 has no colon.
        if self.data.contains(':') {
            return media::from_url(Some(MediaKind::Audio), &self.data);
        }
        let media_type = self.format.map(|format| format!("audio/{format}"));
        media::from_base64(MediaKind::Audio, media_type.as_deref(), &self.data)
    }
}
