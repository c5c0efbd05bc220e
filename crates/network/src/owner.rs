//! How an instance marks what is its own, so that another can sweep it.

use std::fmt::Write;

/// Begins every label.
pub(crate) const PREFIX: &str = "minke-";

pub(crate) struct Owner {
    /// The instance's name as one harmless word, for its table and its file.
    pub(crate) label: String,
    /// The hardware address of the machine's end of each link. Unlike an alias, it is set as the link is made, so no
    /// crash can leave a link unmarked.
    pub(crate) mac: [u8; 6],
}

impl Owner {
    pub(crate) fn new(name: &str) -> Self {
        let mut label = String::from(PREFIX);
        for byte in name.bytes() {
            if byte.is_ascii_alphanumeric() || byte == b'-' {
                label.push(byte.into());
            } else {
                let _ = write!(label, "_{byte:02x}");
            }
        }
        // FNV-1a, since every version of minke must get the same answer.
        let hash = name
            .bytes()
            .fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
        let [a, b, c, d, e, f, ..] = (hash ^ hash >> 48).to_le_bytes();
        // Unicast, and locally administered.
        Self { label, mac: [f & 0xfc | 0x02, e, d, c, b, a] }
    }
}

#[cfg(test)]
mod tests {
    use super::Owner;

    #[test]
    fn a_name_cannot_break_out_of_a_rule_or_a_path() {
        assert_eq!(Owner::new("run-1").label, "minke-run-1");
        assert_eq!(Owner::new("../a; \"b_\n").label, "minke-_2e_2e_2fa_3b_20_22b_5f_0a");
    }
}
