//! Decodes UTF-8 and UTF-16, with or without a byte-order mark.

use std::borrow::Cow;

use super::{Position, SyntaxError};

pub(crate) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, SyntaxError> {
    // Without a mark, UTF-16 shows in the zero byte of its first character, which in a manifest is ASCII.
    let mut text = match bytes {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => utf16(bytes, u16::from_le_bytes)?.into(),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => utf16(bytes, u16::from_be_bytes)?.into(),
        _ => Cow::Borrowed(str::from_utf8(bytes).map_err(|error| {
            let valid = String::from_utf8_lossy(&bytes[..error.valid_up_to()]);
            error_after(&valid, "this is not UTF-8 or UTF-16 text; save the file as UTF-8")
        })?),
    };
    // Files joined by `cat` have marks at the start of later lines too.
    if text.contains('\u{feff}') {
        text = text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n").into();
    }
    match text.bytes().position(|byte| byte < b' ' && !matches!(byte, b'\t' | b'\n' | b'\r')) {
        Some(offset) => Err(error_after(&text[..offset], "a control character is not allowed; is this a text file?")),
        None => Ok(text),
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, SyntaxError> {
    let (pairs, odd_byte) = bytes.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    let decoded = char::decode_utf16(pairs.iter().copied().map(unit)).try_for_each(|c| c.map(|c| text.push(c)));
    if decoded.is_err() || !odd_byte.is_empty() {
        return Err(error_after(&text, "this is damaged UTF-16 text; save the file as UTF-8"));
    }
    Ok(text)
}

fn error_after(text: &str, cause: &str) -> SyntaxError {
    SyntaxError::new(Position::default().after(text), cause)
}
