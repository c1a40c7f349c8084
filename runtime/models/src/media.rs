//! Which media a model can be given, and the spellings that wires share.

use omni_config::Wire;
use omni_core::{Code, Error, Media, MediaKind, MediaSource};

use crate::encode::{Sink, escape, unquote};
use crate::profile::Profile;

const COMMON_IMAGES: &[&str] = &["image/png", "image/jpeg", "image/gif", "image/webp"];
const CHAT_AUDIO: &[&str] = &["audio/wav", "audio/mpeg"];
const WEB: &[&str] = &["https:", "http:"];

/// How a wire carries one kind of media.
struct Carriage {
    /// Any other, such as `file:`, would have the server read what the caller may not.
    schemes: &'static [&'static str],
    /// `None` leaves the type for the server to judge.
    types: Option<&'static [&'static str]>,
}

fn carriage(profile: &Profile, kind: MediaKind) -> Option<Carriage> {
    let (schemes, types): (&[&str], _) = match (profile.wire, kind) {
        (Wire::Gemini, _) => (&["https:", "http:", "gs:"], None),
        (Wire::Messages | Wire::Responses, MediaKind::Image) => (WEB, Some(COMMON_IMAGES)),
        (Wire::Chat, MediaKind::Image) => (WEB, None),
        (Wire::Chat, MediaKind::Audio) => (&[], Some(CHAT_AUDIO)),
        (Wire::Chat, MediaKind::Video) if profile.host.video => (WEB, None),
        (_, MediaKind::Audio | MediaKind::Video) => return None,
    };
    Some(Carriage { schemes, types })
}

pub(crate) fn check(profile: &Profile, media: &Media) -> Result<(), Error> {
    let (name, kind) = (&profile.name, media.kind);
    let able = match kind {
        MediaKind::Image => profile.abilities.image,
        MediaKind::Audio => profile.abilities.audio,
        MediaKind::Video => profile.abilities.video,
    };
    let refusal = match (carriage(profile, kind).filter(|_| able != Some(false)), &media.source) {
        (None, _) => format!("{name} takes no {kind} input. Choose another model, or leave it out."),
        (Some(Carriage { schemes: [], .. }), MediaSource::Url(_)) => {
            format!("{name} takes no {kind} from a URL. Send the file itself, as base64.")
        }
        (Some(Carriage { schemes, .. }), MediaSource::Url(url)) => {
            let url = unquote(url.encoded());
            let has =
                |scheme: &&str| url.get(..scheme.len()).is_some_and(|it| it.eq_ignore_ascii_case(scheme));
            if schemes.iter().any(has) {
                return Ok(());
            }
            format!(
                "{name} takes {kind} URLs that start with {}. Send the file itself, as base64.",
                schemes.join(" or ")
            )
        }
        (Some(Carriage { types: Some(types), .. }), MediaSource::Data { media_type, .. })
            if !types.contains(&usual_type(media_type).as_str()) =>
        {
            format!("{name} takes no {media_type:.64}. Convert the {kind} to one of {}.", types.join(", "))
        }
        (Some(_), MediaSource::Data { .. }) => return Ok(()),
    };
    Err(Error::new(Code::MediaUnsupported, refusal))
}

/// A media type as providers spell it.
pub(crate) fn usual_type(media_type: &str) -> String {
    let essence = media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    match essence.as_str() {
        "image/jpg" => "image/jpeg".into(),
        "audio/mp3" => "audio/mpeg".into(),
        "audio/x-wav" | "audio/wave" | "audio/vnd.wave" => "audio/wav".into(),
        _ => essence,
    }
}

/// Writes `media` as a JSON string that holds its URL, or a `data:` URL.
pub(crate) fn url<'s, S: Sink>(out: &'s mut S, media: &Media) -> &'s mut S {
    match &media.source {
        MediaSource::Url(url) => out.text(url),
        MediaSource::Data { media_type, base64 } => {
            out.raw("\"data:").raw(&escape(&usual_type(media_type))).raw(";base64,");
            out.raw(unquote(base64.encoded())).raw("\"")
        }
    }
}

#[cfg(test)]
mod tests;
