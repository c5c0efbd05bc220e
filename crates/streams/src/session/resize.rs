//! The terminal's sizes, which come as a series of JSON objects.

use serde_json::{Deserializer, Map, Value};
use tokio::io::AsyncReadExt;
use tokio::sync::watch;

use crate::{Input, TerminalSize};

/// Of one size.
const MAX_BYTES: usize = 1024;

/// Returns at the end of the stream, or at anything that is not a size. The command goes on in either case.
pub(super) async fn follow(input: Option<Input>, teller: watch::Sender<Option<TerminalSize>>) {
    let Some(mut input) = input else { return };
    let mut text = Vec::new();
    while let Ok(1..) = (&mut input).take(MAX_BYTES as u64).read_buf(&mut text).await {
        if tell_sizes(&mut text, &teller).is_none() || text.len() > MAX_BYTES {
            return tracing::warn!("no longer resizing a terminal: its client sent something other than a size");
        }
    }
}

/// Leaves in `text` what is only the beginning of a size.
fn tell_sizes(text: &mut Vec<u8>, teller: &watch::Sender<Option<TerminalSize>>) -> Option<()> {
    let mut objects = Deserializer::from_slice(text).into_iter::<Map<String, Value>>();
    for object in &mut objects {
        let object = match object {
            Err(error) if error.is_eof() => break,
            object => object.ok()?,
        };
        let number = |wanted: &str| match object.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted)) {
            Some((_, value)) => u16::try_from(value.as_u64()?).ok(),
            None => Some(0),
        };
        teller.send_replace(Some(TerminalSize { columns: number("Width")?, rows: number("Height")? }));
    }
    let consumed = objects.byte_offset();
    text.drain(..consumed);
    Some(())
}
