//! Which configuration is used, and what is said of a wrong one.

use minke_cni::Pod;
use minke_testbed::{isolated, shell};
use serde_json::json;

use crate::fixture::*;

#[test]
fn the_first_valid_file_is_used_as_soon_as_it_and_its_programs_are_there() {
    isolated(|| {
        let runtime = Runtime::start();
        assert!(runtime.obstacle().contains("no CNI configuration in /run/net.d"));
        assert_eq!(runtime.refusal("early"), runtime.obstacle());
        configure("calico-kubeconfig", "not a network");
        configure("20-b.json", json!({"name": "b", "type": "b"}));
        assert!(runtime.obstacle().contains(r#"plugin "b" is not installed in /run/bin or "#));
        ["a", "b", "c"].into_iter().for_each(|name| plugin(name, RESULT, ":"));
        assert_eq!(runtime.obstacle(), "");

        configure("10-a.conflist", "{");
        runtime.add("one", &Pod::default()).unwrap();
        configure("10-a.conflist", json!({"name": "a", "cniVersion": "1.0.0", "plugins": [{"type": "a"}]}));
        configure("a/more.conf", json!({"type": "c"}));
        runtime.add("two", &Pod::default()).unwrap();
        assert_eq!(calls(), "b ADD one,a ADD two,c ADD two");
    });
}

#[test]
fn a_wrong_file_is_named_with_its_fault() {
    isolated(|| {
        for (text, fault) in [
            ("{\n,", "line 2"),
            (r#"{"plugins": [{"type": "a"}]}"#, "name:"),
            (r#"{"name": "../x", "plugins": [{"type": "a"}]}"#, "name:"),
            (
                r#"{"name": "a", "cniVersion": "2.0.0", "plugins": [{"type": "a"}]}"#,
                r#"cniVersion: "2.0.0" is not one"#,
            ),
            (r#"{"name": "a", "plugins": [1]}"#, "plugins: must be a list"),
            (r#"{"name": "a"}"#, "plugins: there are none"),
            (r#"{"name": "a", "plugins": [{"type": "a"}, {"type": "../bin/a"}]}"#, "plugin 2: type:"),
            (&" ".repeat(2 << 20), "over the limit of 1 MiB"),
        ] {
            configure("a.conflist", text);
            let obstacle = Runtime::start().obstacle();
            assert!(obstacle.starts_with("/run/net.d/a.conflist") && obstacle.contains(fault), "{obstacle}");
        }
    });
}

#[test]
fn plugins_of_version_1_1_are_asked_until_they_are_ready_and_again_after_a_failure() {
    isolated(|| {
        let runtime = Runtime::start();
        configure(
            "a.conf",
            json!({"name": "a", "type": "a", "cniVersion": "0.4.0", "cniVersions": ["1.1.0", "9.0.0"]}),
        );
        plugin("a", "exit 1", r#"[ -e /run/up ] || { echo '{"code": 50, "msg": "no agent"}'; exit 1; }"#);
        assert_eq!(runtime.obstacle(), r#"the CNI plugin "a" failed to get ready: no agent"#);
        assert_eq!(input_of("a.STATUS")["cniVersion"], "1.1.0");
        shell("touch /run/up");
        assert_eq!([runtime.obstacle(), runtime.obstacle()], ["", ""]);
        assert_eq!(calls(), "a STATUS,a STATUS");
        runtime.refusal("pod");
        shell("rm /run/up");
        assert!(runtime.obstacle().contains("no agent"));
    });
}
