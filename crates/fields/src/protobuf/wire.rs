//! Splits a protobuf message into its fields.

/// What a field holds, as far as the wire says.
#[derive(Clone, Copy)]
pub(super) enum Wire<'a> {
    Varint(u64),
    Fixed64(u64),
    Bytes(&'a [u8]),
    Fixed32,
}

pub(super) type Cause = &'static str;

const CUT_SHORT: Cause = "the message is cut short";
const WRONG_TYPE: Cause = "has the wrong wire type";

impl<'a> Wire<'a> {
    pub(super) fn bytes(self) -> Result<&'a [u8], Cause> {
        if let Self::Bytes(bytes) = self { Ok(bytes) } else { Err(WRONG_TYPE) }
    }

    /// Bytes that are not UTF-8 become U+FFFD, as they do when upstream writes JSON.
    pub(super) fn text(self) -> Result<String, Cause> {
        Ok(String::from_utf8_lossy(self.bytes()?).into_owned())
    }

    pub(super) fn integer(self) -> Result<i64, Cause> {
        if let Self::Varint(bits) = self { Ok(bits.cast_signed()) } else { Err(WRONG_TYPE) }
    }

    pub(super) fn float(self) -> Result<f64, Cause> {
        if let Self::Fixed64(bits) = self { Ok(f64::from_bits(bits)) } else { Err(WRONG_TYPE) }
    }
}

/// What is left of a message.
pub(super) struct Reader<'a>(pub(super) &'a [u8]);

impl<'a> Reader<'a> {
    /// The next field, with its number.
    pub(super) fn field(&mut self) -> Result<Option<(u64, Wire<'a>)>, Cause> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let tag = self.varint()?;
        let wire = match tag & 7 {
            _ if tag >> 3 == 0 => return Err("a field has the number 0"),
            0 => Wire::Varint(self.varint()?),
            1 => Wire::Fixed64(self.take(8)?.iter().rfold(0, |bits, byte| bits << 8 | u64::from(*byte))),
            2 => Wire::Bytes(self.varint().and_then(|length| self.take(length))?),
            5 => self.take(4).map(|_| Wire::Fixed32)?,
            _ => return Err("a field has an unknown wire type"),
        };
        Ok(Some((tag >> 3, wire)))
    }

    pub(super) fn varint(&mut self) -> Result<u64, Cause> {
        let mut bits = 0;
        for shift in (0..64).step_by(7) {
            let byte = *self.0.split_off_first().ok_or(CUT_SHORT)?;
            bits |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(bits);
            }
        }
        Err("a number has over 64 bits")
    }

    fn take(&mut self, length: u64) -> Result<&'a [u8], Cause> {
        usize::try_from(length).ok().and_then(|length| self.0.split_off(..length)).ok_or(CUT_SHORT)
    }
}

/// The last of each of the fields numbered 1 to `N`.
pub(super) fn numbered<const N: usize>(message: &[u8]) -> Result<[Option<Wire<'_>>; N], Cause> {
    let (mut fields, mut reader) = ([None; N], Reader(message));
    while let Some((number, wire)) = reader.field()? {
        if let Some(field) = usize::try_from(number - 1).ok().and_then(|index| fields.get_mut(index)) {
            *field = Some(wire);
        }
    }
    Ok(fields)
}
