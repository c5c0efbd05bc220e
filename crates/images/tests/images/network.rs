//! Registries that fail, break off, stall or lie.

use std::sync::atomic::{AtomicUsize, Ordering};

use minke_testbed::{Image, Layer, isolated};

use crate::fixture::{add, assert_fails, contents, image_with, noise, pull};
use crate::mock::{Ending, Mock, Reply};

pub(crate) fn large_image() -> Image {
    image_with(&["base"]).layer(Layer::new().file("large", noise(300_000)))
}

#[test]
fn passing_errors_are_tried_again_a_few_times() {
    isolated(|| {
        let (image, attempts) = (large_image(), AtomicUsize::new(0));
        let down = Mock::tampering(&image, 1, |_, _| Reply::new(503, r#"{"errors":[{"message":"back\u001b soon"}]}"#));
        assert_fails(pull(&down.name()), "503 Service Unavailable: back soon");
        assert_eq!(down.fetches(&image, 1), 4);

        let limited = Mock::tampering(&image, 1, |_, _| Reply::new(429, "").header("Retry-After", "3600"));
        assert_fails(pull(&limited.name()), "429");
        assert_eq!(limited.fetches(&image, 1), 1);

        let flaky = Mock::tampering(&image, 1, move |_, reply| match attempts.fetch_add(1, Ordering::Relaxed) {
            0 => Reply::new(429, ""),
            1 => Reply::new(500, ""),
            _ => reply,
        });
        pull(&flaky.name()).unwrap();
    });
}

#[test]
fn a_broken_download_resumes_with_or_without_ranges() {
    for ranges in [true, false] {
        isolated(|| {
            let registry = Mock::tampering(&large_image(), 1, move |request, reply| {
                let Some(range) = request.header("range") else { return reply.ending(Ending::Cut(100_000)) };
                let (start, size): (usize, _) =
                    (range["bytes=".len()..range.len() - 1].parse().unwrap(), reply.body.len());
                let rest = Reply::new(206, &reply.body[start..]);
                if ranges { rest.header("Content-Range", &format!("bytes {start}-{}/{size}", size - 1)) } else { reply }
            });
            let image = pull(&registry.name()).unwrap();
            assert_eq!(std::fs::read(image.layers[1].join("large")).unwrap(), noise(300_000));
        });
    }
}

#[test]
fn a_download_that_never_completes_fails_and_leaves_nothing() {
    isolated(|| {
        add("bystander", &image_with(&["other"]));
        let before = contents();
        type Tamper = fn(Reply) -> Reply;
        let cases: [(Tamper, _); 4] = [
            (|reply| reply.ending(Ending::Cut(100_000)), "broke"),
            (|reply| Reply::new(200, &reply.body[..100_000]), "truncated"),
            (|_| Reply::new(404, ""), "not found"),
            (|reply| reply.ending(Ending::Stall(0)), "timed out"),
        ];
        for (tamper, cause) in cases {
            assert_fails(pull(&Mock::tampering(&large_image(), 1, move |_, reply| tamper(reply)).name()), cause);
            assert_eq!(contents(), before, "{cause}");
        }
    });
}

#[test]
fn a_manifest_that_cannot_be_used_is_explained() {
    isolated(|| {
        let cases: [(fn() -> Reply, _); 5] = [
            (|| Reply::new(200, r#"{"schemaVersion":1,"fsLayers":[]}"#), "schema 1"),
            (|| Reply::new(200, "<html>"), "manifest is invalid"),
            (|| Reply::new(200, vec![b' '; 9 << 20]), "larger than"),
            (|| Reply::new(200, r#"{"config":{"digest":"sha256:../../x","size":1}}"#), "a digest is"),
            (|| Reply::new(302, "").header("Location", "again"), "redirects more than"),
        ];
        for (reply, cause) in cases {
            assert_fails(pull(&Mock::start(move |_| reply()).name()), cause);
        }
        let liar = Mock::start(|request| Reply::registry(&image_with(&["a"]), request));
        assert_fails(pull(&format!("{}@sha256:{:064}", liar.name(), 0)), "the manifest: corrupt");
    });
}
