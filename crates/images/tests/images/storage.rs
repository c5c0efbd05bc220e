//! Names, sharing, leases and collection.

use std::fs;
use std::path::Path;

use minke_images::Error;
use minke_testbed::{isolated, shell};

use crate::fixture::{STORE, add, assert_fails, contents, image_with, store};

#[test]
fn reading_an_absent_store_creates_nothing() {
    isolated(|| {
        assert_eq!(store().find("alpine").unwrap(), None);
        assert_eq!(store().list().unwrap(), []);
        assert!(matches!(store().find("Not A Name"), Err(Error::InvalidName { .. })));
        assert!(matches!(store().remove("alpine"), Err(Error::NotFound(_))));
        store().sweep().unwrap();
        assert!(!Path::new(STORE).exists());
    });
}

#[test]
fn an_image_is_found_by_any_of_its_names() {
    isolated(|| {
        let image = add("app:1", &image_with(&["a"]));
        let (hex, (_, digest)) = (&image.id[7..], image.digests[0].split_once('@').unwrap());
        for name in ["app:1", "docker.io/library/app:1", &image.id, hex, &hex[..12], &format!("app:other@{digest}")] {
            assert_eq!(store().find(name).unwrap().as_ref(), Some(&image), "{name}");
        }
        for name in ["app", "app:2", &hex[..4], &format!("other@{digest}")] {
            assert_eq!(store().find(name).unwrap(), None, "{name}");
        }
        assert_eq!(shell(&format!("stat -c %a {STORE}")).trim(), "700");
    });
}

#[test]
fn removal_frees_only_what_nothing_else_uses() {
    isolated(|| {
        let one = add("one", &image_with(&["base", "one"]));
        let before = contents();
        add("two", &image_with(&["base", "two"]));
        let two = add("alias", &image_with(&["base", "two"]));
        assert_eq!(one.layers[0], two.layers[0]);

        let removed = store().remove("alias").unwrap();
        assert_eq!((removed.names, removed.deleted), (vec!["docker.io/library/alias:latest".to_owned()], false));
        assert!(two.layers[1].exists());
        assert!(store().remove("two").unwrap().deleted);
        assert_eq!(contents(), before);
        assert!(store().remove(&one.id[7..11]).unwrap().deleted);
        assert!(!one.layers[0].exists());
    });
}

#[test]
fn a_moved_tag_takes_its_old_image_away() {
    isolated(|| {
        let (old, new) = (add("app", &image_with(&["old"])), add("app", &image_with(&["new"])));
        assert_eq!(store().list().unwrap(), [new]);
        assert!(!old.layers[0].exists());
    });
}

#[test]
fn leased_layers_outlive_their_image_until_the_next_sweep() {
    isolated(|| {
        let image = add("app", &image_with(&["a"]));
        let (first, second) = (store().lease(&image).unwrap(), store().lease(&image).unwrap());
        store().remove("app").unwrap();
        add("app", &image_with(&["a"]));
        add("app", &image_with(&["b"]));
        drop(first);
        store().sweep().unwrap();
        assert!(image.layers[0].join("a").exists());

        drop(second);
        store().sweep().unwrap();
        assert!(!image.layers[0].exists());
        assert!(matches!(store().lease(&image), Err(Error::NotFound(_))));
    });
}

#[test]
fn an_index_that_cannot_be_read_is_reported_and_costs_no_layer() {
    isolated(|| {
        let image = add("app", &image_with(&["a"]));
        for (index, cause) in [(r#"{"version":2,"content":[]}"#, "format 2"), (r#"{"vers"#, "damaged")] {
            fs::write(format!("{STORE}/index.json"), index).unwrap();
            assert_fails(store().find("app"), cause);
            assert_fails(store().sweep(), cause);
            assert!(image.layers[0].join("a").exists());
        }
    });
}

#[test]
fn writers_at_once_never_lose_each_others_layers() {
    isolated(|| {
        std::thread::scope(|scope| {
            for name in ["a", "b", "c", "d"] {
                scope.spawn(move || {
                    for _ in 0..5 {
                        let image = add(name, &image_with(&["base", name]));
                        assert!(image.layers[0].join("base").exists() && image.layers[1].join(name).exists());
                        store().remove(name).unwrap();
                    }
                });
            }
        });
        assert_eq!(shell(&format!("find {STORE} -mindepth 2")).trim(), "");
    });
}
