//! Builds a layer's tar archive, well-formed or not.

use std::io::Write;
use std::path::Path;
use std::process::Command;

use tar::{EntryType, Header};

use super::Blob;
use crate::tools::{find_tool, missing};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Compression {
    #[default]
    Gzip,
    Zstd,
    Plain,
}

#[derive(Clone)]
struct Entry {
    header: Header,
    /// PAX records.
    extensions: Vec<(String, Vec<u8>)>,
    content: Vec<u8>,
}

/// Entries in the order given. Paths are written as they are, `..` and all, and no parent is added.
///
/// [`mode`](Self::mode), [`owner`](Self::owner), [`xattr`](Self::xattr) and [`header`](Self::header) change the
/// entry before them.
#[derive(Clone, Default)]
pub struct Layer {
    entries: Vec<Entry>,
    compression: Compression,
}

impl Layer {
    pub fn new() -> Self {
        Self::default()
    }

    /// A root with the machine's static busybox in `/bin`, and `/tmp`. Besides root there is the user `app` (1000),
    /// who is also in the group `extra` (2000).
    pub fn busybox() -> Self {
        let Some(busybox) = find_tool("busybox").into_iter().find(|path| is_static(path)) else {
            missing("a static busybox", "busybox-static")
        };
        let applets = Command::new(&busybox).arg("--list").output().expect("list busybox's applets").stdout;
        let mut layer = Self::new().dir("bin").file("bin/busybox", std::fs::read(&busybox).expect("read busybox"));
        layer = layer.mode(0o755);
        for applet in String::from_utf8_lossy(&applets).lines().filter(|applet| *applet != "busybox") {
            layer = layer.symlink(&format!("bin/{applet}"), "busybox");
        }
        layer = layer.dir("etc").dir("root").dir("home").dir("home/app").owner(1000, 1000).dir("tmp").mode(0o1777);
        layer
            .file("etc/passwd", "root:x:0:0:root:/root:/bin/sh\napp:x:1000:1000:app:/home/app:/bin/sh\n")
            .file("etc/group", "root:x:0:\napp:x:1000:\nextra:x:2000:app\n")
    }

    pub fn file(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.entry(EntryType::Regular, path, "", content)
    }

    pub fn dir(self, path: &str) -> Self {
        self.entry(EntryType::Directory, path, "", "").mode(0o755)
    }

    pub fn symlink(self, path: &str, target: &str) -> Self {
        self.entry(EntryType::Symlink, path, target, "").mode(0o777)
    }

    pub fn hard_link(self, path: &str, target: &str) -> Self {
        self.entry(EntryType::Link, path, target, "")
    }

    /// Any entry at all, owned by root and with mode 644.
    pub fn entry(mut self, kind: EntryType, path: &str, link: &str, content: impl AsRef<[u8]>) -> Self {
        let content = content.as_ref().to_vec();
        let mut header = Header::new_ustar();
        header.set_entry_type(kind);
        header.set_size(content.len() as u64);
        header.set_mtime(1_700_000_000);
        let mut extensions = Vec::new();
        let fields = header.as_old_mut();
        for (key, field, text) in [("path", &mut fields.name, path), ("linkpath", &mut fields.linkname, link)] {
            match field.get_mut(..text.len()) {
                Some(room) => room.copy_from_slice(text.as_bytes()),
                None => extensions.push((key.to_owned(), text.into())),
            }
        }
        self.entries.push(Entry { header, extensions, content });
        self.mode(0o644).owner(0, 0)
    }

    pub fn mode(self, mode: u32) -> Self {
        self.header(|header| header.set_mode(mode))
    }

    pub fn owner(self, uid: u64, gid: u64) -> Self {
        self.header(|header| header.set_uid(uid)).header(|header| header.set_gid(gid))
    }

    pub fn xattr(mut self, name: &str, value: impl AsRef<[u8]>) -> Self {
        self.last().extensions.push((format!("SCHILY.xattr.{name}"), value.as_ref().to_vec()));
        self
    }

    /// Changes any other field, such as a device number.
    pub fn header(mut self, change: impl FnOnce(&mut Header)) -> Self {
        change(&mut self.last().header);
        self
    }

    pub fn compression(mut self, compression: Compression) -> Self {
        self.compression = compression;
        self
    }

    /// The archive, not compressed.
    pub fn tar(&self) -> Vec<u8> {
        let mut archive = tar::Builder::new(Vec::new());
        for Entry { mut header, extensions, content } in self.entries.iter().cloned() {
            let records = extensions.iter().map(|(key, value)| (key.as_str(), value.as_slice()));
            archive.append_pax_extensions(records).expect("write PAX records");
            header.set_cksum();
            archive.append(&header, content.as_slice()).expect("write an entry");
        }
        archive.into_inner().expect("finish an archive")
    }

    /// The digest of [`tar`](Self::tar).
    pub fn diff_id(&self) -> String {
        super::digest(&self.tar())
    }

    pub fn blob(&self) -> Blob {
        let tar = self.tar();
        let (suffix, bytes) = match self.compression {
            Compression::Plain => ("", Ok(tar)),
            Compression::Zstd => ("+zstd", zstd::encode_all(tar.as_slice(), 1)),
            Compression::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
                ("+gzip", encoder.write_all(&tar).and_then(|()| encoder.finish()))
            }
        };
        Blob { media_type: format!("application/vnd.oci.image.layer.v1.tar{suffix}"), bytes: bytes.expect("compress") }
    }

    fn last(&mut self) -> &mut Entry {
        self.entries.last_mut().expect("add an entry first")
    }
}

/// A dynamic executable names its loader near its start.
fn is_static(program: &Path) -> bool {
    let bytes = std::fs::read(program).expect("read a program");
    !bytes[..bytes.len().min(4096)].windows(4).any(|window| window == b"/ld-")
}
