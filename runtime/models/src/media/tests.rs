use omni_config::{Abilities, Endpoint};

use super::*;
use crate::testing::*;

fn refusal(endpoint: &Endpoint, media: &Media) -> Option<String> {
    check(&Profile::new(endpoint).unwrap(), media).err().map(|error| error.message)
}

#[test]
fn each_wire_takes_what_it_can_carry() {
    let cases = [
        (data(MediaKind::Image, " Image/JPG; q=1"), [true; 4]),
        (link(MediaKind::Image, "HTTPS://example.com/a"), [true; 4]),
        (link(MediaKind::Image, "file:///a.png"), [false; 4]),
        (data(MediaKind::Image, "image/heic"), [true, false, false, true]),
        (data(MediaKind::Audio, "audio/mp3"), [true, false, false, true]),
        (data(MediaKind::Audio, "audio/ogg"), [false, false, false, true]),
        (link(MediaKind::Audio, "https://example.com/a"), [false, false, false, true]),
        (link(MediaKind::Video, "https://example.com/a"), [true, false, false, true]),
    ];
    for (media, expected) in cases {
        assert_eq!(
            WIRES.map(|wire| refusal(&endpoint(wire, "p/m"), &media).is_none()),
            expected,
            "{media:?}"
        );
    }
}

#[test]
fn a_refusal_names_the_model_and_a_remedy() {
    let abilities = Abilities { image: Some(false), ..Abilities::default() };
    let blind = Endpoint { abilities, ..endpoint(Wire::Gemini, "p/m") };
    assert_eq!(
        refusal(&blind, &data(MediaKind::Image, "image/png")).unwrap(),
        "p/m takes no image input. Choose another model, or leave it out."
    );
    assert_eq!(
        refusal(&endpoint(Wire::Chat, "p/m"), &data(MediaKind::Audio, "audio/ogg")).unwrap(),
        "p/m takes no audio/ogg. Convert the audio to one of audio/wav, audio/mpeg."
    );
}
