//! Reads an OCI mount's options.

use rustix::mount::{MountAttrFlags as Attributes, MountPropagationFlags as Propagation};

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Options<'a> {
    /// For a bind mount, whether it brings the mounts below its source.
    pub(super) bind: Option<bool>,
    /// Whether its owners are shown as the pod's ids of the same number.
    pub(super) maps_ids: bool,
    pub(super) attributes: Attributes,
    /// Those that also apply to the mounts below.
    pub(super) recursive_attributes: Attributes,
    /// With whether it also applies to the mounts below.
    pub(super) propagation: Option<(Propagation, bool)>,
    /// The rest, which are for the filesystem to accept or refuse.
    pub(super) data: Vec<&'a str>,
}

impl<'a> Options<'a> {
    pub(super) fn parse(words: &'a [String]) -> Self {
        let none = Attributes::empty();
        let mut options = Self {
            bind: None,
            maps_ids: false,
            attributes: none,
            recursive_attributes: none,
            propagation: None,
            data: Vec::new(),
        };
        for word in words {
            let understood =
                options.take(word, false) || word.strip_prefix('r').is_some_and(|rest| options.take(rest, true));
            if !understood {
                options.data.push(word);
            }
        }
        options
    }

    fn take(&mut self, word: &str, recursive: bool) -> bool {
        let attributes = if recursive { &mut self.recursive_attributes } else { &mut self.attributes };
        match word {
            "bind" => self.bind = Some(recursive),
            "idmap" if !recursive => self.maps_ids = true,
            "ro" => attributes.insert(Attributes::MOUNT_ATTR_RDONLY),
            "rw" => attributes.remove(Attributes::MOUNT_ATTR_RDONLY),
            "nosuid" => attributes.insert(Attributes::MOUNT_ATTR_NOSUID),
            "nodev" => attributes.insert(Attributes::MOUNT_ATTR_NODEV),
            "noexec" => attributes.insert(Attributes::MOUNT_ATTR_NOEXEC),
            "strictatime" => attributes.insert(Attributes::MOUNT_ATTR_STRICTATIME),
            "relatime" => attributes.remove(Attributes::MOUNT_ATTR__ATIME),
            "private" => self.propagation = Some((Propagation::PRIVATE, recursive)),
            "slave" => self.propagation = Some((Propagation::DOWNSTREAM, recursive)),
            "shared" => self.propagation = Some((Propagation::SHARED, recursive)),
            _ => return false,
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leading_r_makes_an_option_recursive_unless_it_is_part_of_the_word() {
        let words = ["rbind", "ro", "rnosuid", "relatime", "rslave", "size=1k", "rsize=2"].map(String::from);
        let expected = Options {
            bind: Some(true),
            maps_ids: false,
            attributes: Attributes::MOUNT_ATTR_RDONLY,
            recursive_attributes: Attributes::MOUNT_ATTR_NOSUID,
            propagation: Some((Propagation::DOWNSTREAM, true)),
            data: vec!["size=1k", "rsize=2"],
        };
        assert_eq!(Options::parse(&words), expected);
    }

    #[test]
    fn the_later_of_ro_and_rw_wins() {
        assert!(Options::parse(&["ro", "rw"].map(String::from)).attributes.is_empty());
    }
}
