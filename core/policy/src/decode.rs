//! Bytes as text. The libraries tell the encoding and decode it.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Decoder;

/// For text that begins with `start`, or `is_whole` there. A byte-order mark overrules the detector.
pub fn decoder(start: &[u8], is_whole: bool) -> Decoder {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(start, is_whole);
    detector.guess(None, Utf8Detection::Allow).new_decoder()
}

/// `None` if the next bytes are not in the decoder's encoding.
pub fn decode(decoder: &mut Decoder, bytes: &[u8], is_last: bool) -> Option<String> {
    let mut text = String::with_capacity(decoder.max_utf8_buffer_length_without_replacement(bytes.len())?);
    let (result, _) = decoder.decode_to_string_without_replacement(bytes, &mut text, is_last);
    (result == encoding_rs::DecoderResult::InputEmpty).then_some(text)
}
