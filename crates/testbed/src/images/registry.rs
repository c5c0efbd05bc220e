//! A real registry, the `distribution` project's, on loopback.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::json;
use tempfile::TempDir;

use super::{Blob, Image};
use crate::tools::{find_tool, require_tool};
use crate::waiting::wait_until;

/// [`Registry::PASSWORD`], by bcrypt at its lowest cost.
const PASSWORD_HASH: &str = "$2b$04$minketestbedsaltminkeeWyFtSVTqBKhGT8Mgm4cBHTYfkvlAL4m";

#[derive(Clone, Default)]
pub struct RegistryOptions {
    /// The PEM files of a certificate and of its key. Without them the registry speaks plain HTTP.
    pub tls: Option<(PathBuf, PathBuf)>,
    /// Ask for [`Registry::USER`] and [`Registry::PASSWORD`], by basic authentication.
    pub htpasswd: bool,
}

/// Stops when dropped. It needs no root.
pub struct Registry {
    process: Child,
    dir: TempDir,
    address: String,
}

impl Registry {
    pub const USER: &str = "tester";
    pub const PASSWORD: &str = "open sesame";

    /// Plain HTTP, open to all.
    pub fn start() -> Self {
        Self::start_with(RegistryOptions::default())
    }

    pub fn start_with(options: RegistryOptions) -> Self {
        let program = find_tool("registry").into_iter().next();
        let program = program.unwrap_or_else(|| require_tool("docker-registry", "docker-registry"));
        let dir = tempfile::tempdir().expect("make the registry's directory");
        let mut config = json!({
            "version": "0.1",
            "log": { "level": "info" },
            "http": { "addr": "127.0.0.1:0" },
            "storage": { "filesystem": { "rootdirectory": dir.path() } },
        });
        if let Some((certificate, key)) = options.tls {
            config["http"]["tls"] = json!({ "certificate": certificate, "key": key });
        }
        if options.htpasswd {
            let path = dir.path().join("htpasswd");
            write(&path, format!("{}:{PASSWORD_HASH}\n", Self::USER));
            config["auth"] = json!({ "htpasswd": { "realm": "testbed", "path": path } });
        }
        write(&dir.path().join("config.yml"), config.to_string());

        let log = fs::File::create(dir.path().join("log")).expect("make the registry's log");
        let process = Command::new(program)
            .arg("serve")
            .arg(dir.path().join("config.yml"))
            .env_clear()
            .env("OTEL_TRACES_EXPORTER", "none")
            .stdin(Stdio::null())
            .stdout(log.try_clone().expect("copy a file"))
            .stderr(log)
            .spawn()
            .expect("start the registry");
        let mut registry = Self { process, dir, address: String::new() };
        wait_until("the registry to listen", || {
            assert!(matches!(registry.process.try_wait(), Ok(None)), "the registry ended:\n{}", registry.log());
            let log = registry.log();
            let announced = log.split_once("listening on ").and_then(|(_, rest)| rest.split_once(['"', ',']));
            announced.map(|(address, _)| address.clone_into(&mut registry.address)).is_some()
        });
        registry
    }

    /// `127.0.0.1:PORT`
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Its output so far, which has a line for each request.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.dir.path().join("log")).expect("read the registry's log")).into_owned()
    }

    /// Stores an image as `repository:tag`, and returns the reference to pull it by.
    pub fn push(&self, name: &str, image: &Image) -> String {
        self.push_manifest(name, &image.manifest(), image.layers().chain([&image.config_blob()]))
    }

    /// Stores images under one multi-platform index.
    pub fn push_index(&self, name: &str, images: &[Image]) -> String {
        for image in images {
            self.push(name, image);
        }
        self.push_manifest(name, &Image::index(images), [])
    }

    /// Stores any manifest with its blobs. They go straight into the registry's storage, so nothing is validated.
    pub fn push_manifest<'a>(&self, name: &str, manifest: &Blob, blobs: impl IntoIterator<Item = &'a Blob>) -> String {
        let (repository, tag) = name.split_once(':').unwrap_or((name, "latest"));
        let repository = self.storage().join("repositories").join(repository);
        let store = |kind: &str, blob: &Blob| {
            let digest = blob.digest();
            write(&self.blob_path(&digest), &blob.bytes);
            write(&repository.join(kind).join(digest.replace(':', "/")).join("link"), &digest);
        };
        blobs.into_iter().for_each(|blob| store("_layers", blob));
        store("_manifests/revisions", manifest);
        write(&repository.join("_manifests/tags").join(tag).join("current/link"), manifest.digest());
        format!("{}/{name}", self.address)
    }

    /// The file that a blob is served from, for a test to damage.
    pub fn blob_path(&self, digest: &str) -> PathBuf {
        let hex = digest.trim_start_matches("sha256:");
        self.storage().join("blobs/sha256").join(&hex[..2]).join(hex).join("data")
    }

    fn storage(&self) -> PathBuf {
        self.dir.path().join("docker/registry/v2")
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn write(path: &Path, content: impl AsRef<[u8]>) {
    let dir = path.parent().expect("a file has a parent");
    fs::create_dir_all(dir).and_then(|()| fs::write(path, content)).expect("write a file for the registry");
}
