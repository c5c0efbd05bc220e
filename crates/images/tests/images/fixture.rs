//! A store on the throwaway machine, and ways to fill it and look into it.

use std::env;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use minke_images::{Credentials, Image, Result, Store};
use minke_testbed::{self as testbed, Layer, shell};

pub(crate) const STORE: &str = "/var/lib/minke/images";
const NAME_TO_PULL: &str = "MINKE_TEST_NAME_TO_PULL";

pub(crate) fn store() -> Store {
    Store::open(STORE).unwrap()
}

pub(crate) fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

pub(crate) fn pull(name: &str) -> Result<Image> {
    pull_as(name, None)
}

pub(crate) fn pull_as(name: &str, credentials: Option<Credentials>) -> Result<Image> {
    runtime().block_on(store().pull(name, credentials, Arc::new(())))
}

pub(crate) fn import(archive: &[u8]) -> Result<Vec<Image>> {
    store().import(archive, None, Arc::new(()))
}

pub(crate) fn add(name: &str, image: &testbed::Image) -> Image {
    import(&image.oci_archive(name)).unwrap().remove(0)
}

pub(crate) fn image_of(layers: impl IntoIterator<Item = Layer>) -> testbed::Image {
    layers.into_iter().fold(testbed::Image::new(), testbed::Image::layer)
}

/// An image with a layer for each name, that holds a file of that name.
pub(crate) fn image_with(files: &[&str]) -> testbed::Image {
    image_of(files.iter().map(|name| Layer::new().file(name, name)))
}

/// Bytes that do not compress.
pub(crate) fn noise(length: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    std::iter::repeat_with(|| random.u8(..)).take(length).collect()
}

/// Every path in the store, and a checksum of every file.
pub(crate) fn contents() -> String {
    shell(&format!("cd {STORE}; find . | sort; find . -type f -exec cksum {{}} + | sort"))
}

/// Runs `script` in the image's root as the kernel's overlayfs shows it.
pub(crate) fn in_root(image: &Image, script: &str) -> String {
    let layers: Vec<_> = image.layers.iter().rev().map(|layer| layer.file_name().unwrap().to_str().unwrap()).collect();
    let (parent, layers) = (image.layers[0].parent().unwrap().display(), layers.join(":"));
    let mount = format!("cd {parent}; mount -t overlay -o lowerdir={layers}:/tmp/empty overlay /tmp/root");
    let output = shell(&format!("mkdir -p /tmp/root /tmp/empty; {mount}; cd /tmp/root; export LC_ALL=C; {script}"));
    shell("umount /tmp/root");
    output.trim().to_owned()
}

#[track_caller]
pub(crate) fn assert_fails<T: std::fmt::Debug>(result: Result<T, impl std::fmt::Display>, expected: &str) {
    let message = result.map_err(|error| error.to_string()).expect_err(expected);
    assert!(message.contains(expected), "{message:?} should say {expected:?}");
}

/// Starts a pull in another process, which has only the given environment and `PATH`.
pub(crate) fn spawn_pull(name: &str, environment: &[(&str, &str)]) -> Child {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["fixture::pull_for_another_test", "--exact", "--ignored", "--nocapture"]).env_clear();
    command.env("PATH", env::var("PATH").unwrap()).env(NAME_TO_PULL, name).envs(environment.iter().copied());
    command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
}

pub(crate) fn finish(pull: Child) -> Result<(), String> {
    let output = pull.wait_with_output().unwrap();
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
}

pub(crate) fn pull_with(name: &str, environment: &[(&str, &str)]) -> Result<(), String> {
    finish(spawn_pull(name, environment))
}

#[test]
#[ignore = "the program that `spawn_pull` runs"]
fn pull_for_another_test() {
    if let Err(error) = pull(&env::var(NAME_TO_PULL).expect("only `spawn_pull` runs this")) {
        panic!("{error}");
    }
}
