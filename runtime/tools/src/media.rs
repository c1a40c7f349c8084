//! Checked ways to make [`Media`]. None of them fetches anything.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use data_url::mime::Mime;
use data_url::{DataUrl, forgiving_base64};
use omni_core::{Code, Error, Media, MediaKind, MediaSource, Result};
use url::Url;

/// The most bytes of one piece of media.
pub const MAX_BYTES: usize = 20 << 20;
const MAX_URL_BYTES: usize = 8192;

/// An image, a sound or a video, whichever the bytes turn out to be.
pub fn from_bytes(bytes: &[u8]) -> Result<Media> {
    inline(None, None, bytes)
}

/// Like [`from_bytes`]. The file's name plays no part.
pub fn from_file(path: impl AsRef<Path>) -> Result<Media> {
    let path = path.as_ref();
    let media = read(path).map_err(|error| invalid(error.to_string())).and_then(|bytes| from_bytes(&bytes));
    media.map_err(|error| Error::new(error.code, format!("cannot attach {}: {error}", path.display())))
}

/// Media of this kind. Line breaks and missing padding are forgiven. Where the content shows its media type,
/// that wins over `media_type`, since providers refuse a wrong one.
pub fn from_base64(kind: MediaKind, media_type: Option<&str>, base64: &str) -> Result<Media> {
    let declared = media_type.map(str::parse).transpose();
    let declared = declared.map_err(|_| invalid("the media type must have the form of image/png"))?;
    let bytes = forgiving_base64::decode_to_vec(base64.as_bytes()).map_err(not_base64)?;
    inline(Some(kind), declared.as_ref(), &bytes)
}

/// An `http` or `https` address, which is passed on to the provider, or a `data:` URL.
///
/// Without a `kind`, an address is taken for an image, unless its extension is that of a sound or a video.
pub fn from_url(kind: Option<MediaKind>, url: &str) -> Result<Media> {
    if let Ok(data) = DataUrl::process(url) {
        let (bytes, _fragment) = data.decode_to_vec().map_err(not_base64)?;
        // The first is what a data URL with no type has.
        let says_nothing =
            |mime: &Mime| mime.matches("text", "plain") || mime.matches("application", "octet-stream");
        return inline(kind, Some(data.mime_type()).filter(|mime| !says_nothing(mime)), &bytes);
    }
    if url.len() > MAX_URL_BYTES {
        return Err(invalid(format!("the URL is over {MAX_URL_BYTES} bytes long")));
    }
    let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| invalid("the URL must be a whole http, https or data URL"))?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(invalid(
            "the URL holds a login, which would be stored and passed on; send the data instead",
        ));
    }
    let by_extension = || kind_of(mime_guess::from_path(url.path()).first_raw()?);
    let kind = kind.or_else(by_extension).unwrap_or(MediaKind::Image);
    Ok(Media { kind, source: MediaSource::Url(url.as_str().into()) })
}

/// How many bytes the media holds. An address holds none.
pub fn length(media: &Media) -> usize {
    match &media.source {
        MediaSource::Url(_) => 0,
        MediaSource::Data { base64, .. } => base64.encoded().trim_matches(['"', '=']).len() * 3 / 4,
    }
}

/// The media type that the start of a file shows, by the name that providers know.
pub(crate) fn sniff(bytes: &[u8]) -> Option<&'static str> {
    Some(match infer::get(bytes)?.mime_type() {
        "audio/x-wav" => "audio/wav",
        "audio/x-flac" => "audio/flac",
        "audio/x-aiff" => "audio/aiff",
        "audio/m4a" => "audio/mp4",
        "video/x-m4v" => "video/mp4",
        other => other,
    })
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn inline(wanted: Option<MediaKind>, declared: Option<&Mime>, bytes: &[u8]) -> Result<Media> {
    if bytes.is_empty() {
        return Err(invalid("the data is empty"));
    }
    if bytes.len() > MAX_BYTES {
        let message = format!("the data is over {} MiB; make it smaller, or give a URL", MAX_BYTES >> 20);
        return Err(Error::new(Code::TooLarge, message));
    }
    let declared = declared.map(|mime| format!("{}/{}", mime.type_, mime.subtype));
    let wanted = wanted.or_else(|| kind_of(declared.as_deref()?));
    let fitting = |source: &str, media_type: &str| {
        kind_of(media_type).filter(|kind| wanted.is_none_or(|wanted| wanted == *kind)).ok_or_else(|| {
            let wanted = wanted.map_or("an image, audio or video".into(), |kind| kind.to_string());
            invalid(format!("the {source} is {media_type}, not {wanted}"))
        })
    };
    let declared_kind = declared.as_deref().map(|declared| fitting("media type", declared)).transpose()?;
    let media_type = match (sniff(bytes), declared.as_deref().zip(declared_kind)) {
        // WebM and MP4 look the same with and without a picture.
        (Some(found), Some((declared, MediaKind::Audio))) if found.starts_with("video/") => declared,
        (Some(found), _) => found,
        // Some formats, such as raw samples, have no signature.
        (None, Some((declared, MediaKind::Audio | MediaKind::Video))) => declared,
        (None, _) => {
            return Err(invalid(
                "the data is not in a known media format, such as PNG, JPEG, WAV, MP3 or MP4",
            ));
        }
    };
    let kind = fitting("data", media_type)?;
    let base64 = BASE64_STANDARD.encode(bytes).into();
    Ok(Media { kind, source: MediaSource::Data { media_type: media_type.to_owned(), base64 } })
}

fn kind_of(media_type: &str) -> Option<MediaKind> {
    match media_type.split_once('/')?.0 {
        "image" => Some(MediaKind::Image),
        "audio" => Some(MediaKind::Audio),
        "video" => Some(MediaKind::Video),
        _ => None,
    }
}

fn not_base64(error: forgiving_base64::InvalidBase64) -> Error {
    invalid(format!("the data is not valid base64: {error}"))
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(Code::InvalidRequest, message)
}

#[cfg(test)]
pub(crate) mod tests;
