//! The pages that clients keep.

use crate::rig::Rig;

#[test]
fn a_page_that_has_not_changed_is_answered_with_the_same_headers() {
    let rig = Rig::new();
    let aggregated = "Accept: application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
    let protobuf = "Accept: application/com.github.proto-openapi.spec.v2@v1.0+protobuf";
    for (path, accept) in [("/api", aggregated), ("/apis", aggregated), ("/openapi/v2", protobuf)] {
        let first = rig.send("GET", path, &[accept], "");
        let again = rig.send("GET", path, &[accept, &format!("If-None-Match: {}", first.header("etag").unwrap())], "");
        assert_eq!((first.code, again.code), (200, 304), "{path}");
        for name in ["content-type", "etag", "vary"] {
            assert_eq!(first.header(name), again.header(name), "{name} of {path}");
        }
    }
}
