//! A message from systemd.
//!
//! On its private socket systemd gives a well-known name as the sender, for which zbus refuses the whole message. So
//! only zbus's decoder of values is used.

use std::num::NonZeroU32;

use serde::de::DeserializeOwned;
use zbus::wire::serialized::{Context, Data};
use zbus::wire::{Endian, OwnedVariant, Type};

const MEMBER: u8 = 3;
const ERROR_NAME: u8 = 4;
const REPLY_SERIAL: u8 = 5;
const BODY_ALIGNMENT: usize = 8;

/// The byte order, type, flags, version, body's length, serial and fields.
type Header = (u8, u8, u8, u8, u32, u32, Vec<(u8, OwnedVariant)>);

pub(crate) struct Incoming {
    /// Of a signal.
    pub member: Option<String>,
    pub error: Option<String>,
    /// The serial of the call that it answers.
    pub answers: Option<NonZeroU32>,
    body: Data<'static, 'static>,
}

impl Incoming {
    pub(crate) fn parse(bytes: Vec<u8>) -> zbus::Result<Self> {
        let context = Context::new(if bytes.first() == Some(&b'B') { Endian::Big } else { Endian::Little }, 0);
        let whole = Data::new(bytes, context);
        let ((.., fields), length): (Header, _) = whole.deserialize()?;
        let body = whole.bytes().get(length.next_multiple_of(BODY_ALIGNMENT)..).unwrap_or_default().to_vec();
        let mut message = Self { member: None, error: None, answers: None, body: Data::new(body, context) };
        for (code, value) in fields {
            match code {
                MEMBER => message.member = Some(value.try_into()?),
                ERROR_NAME => message.error = Some(value.try_into()?),
                REPLY_SERIAL => message.answers = NonZeroU32::new(value.try_into()?),
                _ => {}
            }
        }
        Ok(message)
    }

    pub(crate) fn body<T: DeserializeOwned + Type>(&self) -> zbus::Result<T> {
        Ok(self.body.deserialize()?.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damage_to_a_message_causes_no_panic() {
        let signal = zbus::Message::signal("/a", "a.b", "JobRemoved").build(&(7u32, "done")).unwrap();
        let whole = Incoming::parse(signal.data().to_vec()).unwrap();
        assert_eq!(whole.member.as_deref(), Some("JobRemoved"));
        assert_eq!(whole.body::<(u32, String)>().unwrap(), (7, "done".into()));

        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..2000 {
            let mut bytes = signal.data().to_vec();
            let at = random.usize(..bytes.len());
            bytes[at] = random.u8(..);
            bytes.truncate(random.usize(at..bytes.len() * 2));
            let _ = Incoming::parse(bytes).and_then(|message| message.body::<(u32, String)>());
        }
    }
}
