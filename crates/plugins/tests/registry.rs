//! The registry, with plugins on real sockets.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

use std::collections::BTreeSet;
use std::fs;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use minke_grpc::{Router, listen, serve};
use minke_plugins::protocol::{GET_INFO, NOTIFY_REGISTRATION_STATUS, PluginInfo};
use minke_plugins::{Handler, Plugin, Registry};
use tempfile::TempDir;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

struct Notes(UnboundedSender<String>);

#[async_trait]
impl Handler for Notes {
    async fn register(&self, plugin: &Plugin) -> Result<(), String> {
        if plugin.name == "bad" {
            return Err("its name is bad".into());
        }
        assert_eq!(plugin.endpoint, plugin.socket);
        self.0.send(format!("+{}", plugin.name)).map_err(|error| error.to_string())
    }

    fn deregister(&self, plugin: &Plugin) {
        let _ = self.0.send(format!("-{}", plugin.name));
    }
}

struct Rig {
    directory: TempDir,
    notes: UnboundedSender<String>,
    noted: UnboundedReceiver<String>,
}

impl Rig {
    fn new() -> Self {
        let (notes, noted) = unbounded_channel();
        Self { directory: TempDir::new().unwrap(), notes, noted }
    }

    fn start(&self) {
        let (warnings, directory) = (self.notes.clone(), self.directory.path().to_owned());
        let shown = directory.display().to_string();
        let registry = Registry::new(move |text| drop(warnings.send(text.replace(&shown, ""))));
        let registry = registry.with("Known", Arc::new(Notes(self.notes.clone())));
        tokio::spawn(async move { registry.run(&directory).await });
    }

    fn announce(&self, path: &str, kind: &str, name: &str) {
        let path = self.directory.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let info = PluginInfo { kind: kind.into(), name: name.into(), ..PluginInfo::default() };
        let router = Router::new(Arc::new((info, self.notes.clone())))
            .on(GET_INFO, |own, ()| async move { Ok(own.0.clone()) })
            .on(NOTIFY_REGISTRATION_STATUS, |own, status| async move {
                let _ = own.1.send(format!("{} {} {}", own.0.name, status.plugin_registered, status.error));
                Ok(())
            });
        tokio::spawn(serve(listen(&path).unwrap(), Arc::new(router), pending()));
    }

    async fn expect(&mut self, notes: &[&str]) {
        let mut seen = BTreeSet::new();
        for _ in notes {
            seen.insert(tokio::time::timeout(Duration::from_secs(60), self.noted.recv()).await.unwrap().unwrap());
        }
        assert_eq!(seen, notes.iter().map(|note| note.to_string()).collect());
    }
}

#[tokio::test]
async fn plugins_come_and_go_beside_sockets_that_are_stale_or_mute() {
    let mut rig = Rig::new();
    drop(listen(&rig.directory.path().join("stale.sock")).unwrap());
    let _mute = listen(&rig.directory.path().join("mute.sock")).unwrap();
    rig.announce(".hidden.sock", "Known", "hidden");
    rig.announce("early.sock", "Known", "early");
    rig.start();
    rig.expect(&["+early", "early true "]).await;

    rig.announce("deep/down/late.sock", "Known", "late");
    rig.expect(&["+late", "late true "]).await;
    rig.announce("early.sock", "Known", "again");
    rig.expect(&["-early"]).await;
    rig.expect(&["+again", "again true "]).await;
    fs::remove_dir_all(rig.directory.path().join("deep")).unwrap();
    rig.expect(&["-late"]).await;
}

#[tokio::test]
async fn a_plugin_that_is_refused_is_told_why() {
    let mut rig = Rig::new();
    rig.start();
    rig.announce("dra.sock", "DRAPlugin", "gpu");
    let why = "it is a DRAPlugin, and minke does not support dynamic resource allocation";
    let warning = format!("the plugin \"gpu\" at /dra.sock is not registered: {why}");
    rig.expect(&[&format!("gpu false {why}"), &warning]).await;

    rig.announce("bad.sock", "Known", "bad");
    rig.expect(&["bad false its name is bad", "the plugin \"bad\" at /bad.sock is not registered: its name is bad"])
        .await;
    rig.expect(&["bad false its name is bad"]).await;
}

#[tokio::test]
async fn a_directory_that_cannot_be_watched_is_tried_again() {
    let mut rig = Rig::new();
    fs::remove_dir(&rig.directory).and_then(|()| fs::write(&rig.directory, "")).unwrap();
    rig.start();
    rig.expect(&["no plugin can register while  cannot be watched: File exists (os error 17)"]).await;
    fs::remove_file(&rig.directory).unwrap();
    rig.announce("late.sock", "Known", "late");
    rig.expect(&["+late", "late true "]).await;
}
