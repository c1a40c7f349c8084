use omni_core::MediaKind::{Audio, Image, Video};

use super::*;

pub(crate) const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";
const WAV: &[u8] = b"RIFF\x24\0\0\0WAVEfmt ";
const MP4: &[u8] = b"\0\0\0\x18ftypmp42\0\0\0\0";

fn base64(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(bytes)
}

fn data(kind: MediaKind, media_type: &str, bytes: &[u8]) -> Result<Media> {
    Ok(Media {
        kind,
        source: MediaSource::Data { media_type: media_type.into(), base64: base64(bytes).into() },
    })
}

#[test]
fn the_content_decides_the_kind_and_the_type() {
    for (bytes, kind, media_type) in
        [(PNG, Image, "image/png"), (WAV, Audio, "audio/wav"), (MP4, Video, "video/mp4")]
    {
        let expected = data(kind, media_type, bytes);
        assert_eq!(from_bytes(bytes), expected);
        assert_eq!(from_base64(kind, Some(&format!(" {kind}/WRONG; a=b")), &base64(bytes)), expected);
        assert_eq!(from_url(None, &format!("data:;base64,{}", base64(bytes))), expected);
    }
}

#[test]
fn the_declared_type_counts_where_the_content_cannot_tell() {
    assert_eq!(from_base64(Audio, Some("Audio/MP4"), &base64(MP4)), data(Audio, "audio/mp4", MP4));
    assert_eq!(from_base64(Audio, Some("audio/pcm"), "AQID"), data(Audio, "audio/pcm", &[1, 2, 3]));
}

#[test]
fn wrapped_and_unpadded_base64_gives_the_same_media() {
    for extra in 0..3 {
        let bytes = [PNG, &[0xff; 2][..extra]].concat();
        let clean = base64(&bytes);
        let media =
            from_base64(Image, None, &format!("{}\r\n{}\n", &clean[..8], clean[8..].replace('=', "")));
        assert_eq!(media, data(Image, "image/png", &bytes));
        assert_eq!(length(&media.unwrap()), bytes.len());
    }
}

#[test]
fn an_address_gets_its_kind_from_the_caller_or_its_extension() {
    for (given, path, kind) in [
        (None, "a.MP4?b=c.png", Video),
        (None, "a.mp3", Audio),
        (None, "a", Image),
        (Some(Video), "a.gif", Video),
    ] {
        let url = format!("https://media.test/{path}");
        assert_eq!(from_url(given, &url), Ok(Media { kind, source: MediaSource::Url(url.into()) }));
    }
}

#[test]
fn what_cannot_be_used_is_told_why() {
    let folder = tempfile::tempdir().unwrap();
    let huge = folder.path().join("huge.png");
    File::create(&huge).unwrap().set_len(MAX_BYTES as u64 + 1).unwrap();
    for (result, cause) in [
        (from_bytes(b""), "empty"),
        (from_bytes(b"plain words"), "not in a known media format"),
        (from_bytes(b"%PDF-1.7"), "application/pdf, not an image, audio or video"),
        (from_base64(Image, Some("image/png"), "AQID"), "not in a known media format"),
        (from_base64(Image, Some("image/png"), "a*b"), "not valid base64"),
        (from_base64(Image, Some("png"), &base64(PNG)), "form of image/png"),
        (from_base64(Image, Some("text/html"), &base64(PNG)), "media type is text/html, not image"),
        (from_base64(Audio, Some("audio/wav"), &base64(PNG)), "data is image/png, not audio"),
        (from_url(None, "file:///a.png"), "http, https or data"),
        (from_url(None, "a.png"), "http, https or data"),
        (from_url(None, "https://ann:secret@media.test/a.png"), "login"),
        (from_url(None, &format!("https://media.test/{}", "a".repeat(9000))), "over 8192 bytes"),
        (from_file(&huge), "huge.png: the data is over 20 MiB"),
        (from_file(folder.path()), "not a regular file"),
        (from_file(folder.path().join("gone.png")), "gone.png: No such file"),
    ] {
        assert!(result.as_ref().is_err_and(|error| error.message.contains(cause)), "{cause}: {result:?}");
    }
}
