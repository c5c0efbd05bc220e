//! Pulls that are cancelled or killed, or that meet one another.

use std::sync::{Arc, Barrier, RwLock};

use minke_testbed::{isolated, shell, wait_until};

use crate::fixture::{STORE, add, contents, finish, image_with, in_root, pull, spawn_pull, store};
use crate::mock::{Ending, Mock, Reply};
use crate::network::large_image;

fn stalling_registry() -> Mock {
    Mock::tampering(&large_image(), 1, |_, reply| reply.ending(Ending::Stall(200_000)))
}

fn wait_for_first_layer_and_part_of_second() {
    wait_until("the pull to get stuck", || {
        let found = |test| !shell(&format!("find {STORE} {test} 2>/dev/null || true")).trim().is_empty();
        found("-path '*/layers/*/base'") && found("-type f -size +50k")
    });
}

#[test]
fn dropping_a_stalled_pull_cleans_up() {
    isolated(|| {
        add("bystander", &image_with(&["other"]));
        let (before, name, runtime) = (contents(), stalling_registry().name(), tokio::runtime::Runtime::new().unwrap());
        let pull = runtime.spawn(async move { store().pull(&name, None, Arc::new(())).await });
        wait_for_first_layer_and_part_of_second();
        pull.abort();
        // This waits for blocking threads, and no timer runs from here on that could end a stall.
        drop(runtime);
        assert_eq!(contents(), before);
    });
}

#[test]
fn what_a_killed_pull_left_is_swept_and_a_live_one_is_left_alone() {
    isolated(|| {
        add("bystander", &image_with(&["other"]));
        let before = contents();
        let mut pull = spawn_pull(&stalling_registry().name(), &[]);
        wait_for_first_layer_and_part_of_second();
        store().sweep().unwrap();
        add("bystander", &image_with(&["other"]));
        wait_for_first_layer_and_part_of_second();

        pull.kill().unwrap();
        pull.wait().unwrap();
        assert_eq!(store().list().unwrap().len(), 1);
        store().sweep().unwrap();
        assert_eq!(contents(), before);
    });
}

#[test]
fn a_stalled_pull_does_not_hold_up_another_of_the_same_layer() {
    isolated(|| {
        let mut stalled = spawn_pull(&stalling_registry().name(), &[]);
        wait_for_first_layer_and_part_of_second();
        let healthy = Mock::tampering(&large_image(), 1, |_, reply| reply);
        let image = pull(&healthy.name()).unwrap();
        assert_eq!(healthy.fetches(&large_image(), 0), 0, "the layer that the other pull finished is shared");
        stalled.kill().unwrap();
        stalled.wait().unwrap();
        store().sweep().unwrap();
        assert_eq!(in_root(&image, "ls | xargs"), "base large");
    });
}

#[test]
fn a_pull_keeps_the_layers_it_reuses_when_their_image_is_removed() {
    isolated(|| {
        add("base", &image_with(&["base"]));
        let gate = Arc::new(RwLock::new(()));
        let (closed, passed) = (gate.write().unwrap(), gate.clone());
        let registry = Mock::tampering(&large_image(), 1, move |_, reply| passed.read().map(|_| reply).unwrap());
        let pull = spawn_pull(&registry.name(), &[]);
        wait_until("the download to start", || registry.fetches(&large_image(), 1) == 1);
        store().remove("base").unwrap();
        drop(closed);
        finish(pull).unwrap();
        assert_eq!(in_root(&store().list().unwrap()[0], "ls | xargs"), "base large");
    });
}

#[test]
fn layers_are_fetched_at_once_and_by_one_of_several_processes() {
    isolated(|| {
        let (image, all_three) = (image_with(&["a", "b", "c"]), Barrier::new(3));
        let served = image.clone();
        let registry = Mock::start(move |request| {
            if (0..3).any(|layer| request.is_for_layer(&served, layer)) {
                all_three.wait();
            }
            Reply::registry(&served, request)
        });
        for pull in [(); 3].map(|()| spawn_pull(&registry.name(), &[])) {
            finish(pull).unwrap();
        }
        assert_eq!([0, 1, 2].map(|layer| registry.fetches(&image, layer)), [1; 3]);
        assert_eq!(in_root(&store().list().unwrap()[0], "cat *"), "abc");
    });
}
