//! The volumes that minke makes, and parts of them.

use std::fs;

use minke_testbed::shell;

use super::journal::SHARED;
use super::pods::{Container, Pod, check_output, object, script};
use crate::harness::{Run, minke, on_machine};

const NAME: &str = "{path: name, fieldRef: {fieldPath: metadata.name}}";

/// With a volume of each kind, which `app` has under /v.
fn with_every_kind(mut app: Container, security_context: &str) -> String {
    let projected = format!(
        "projected: {{defaultMode: 0440, sources: [{{configMap: {{name: map}}}}, {{secret: {{name: secret}}}}, \
         {{downwardAPI: {{items: [{NAME}]}}}}, {{secret: {{name: absent, optional: true}}}}]}}"
    );
    let mut pod = Pod::named("test").set("securityContext", security_context);
    for (name, source) in [
        ("disk", "emptyDir: {}"),
        ("ram", "emptyDir: {medium: Memory, sizeLimit: 1Mi}"),
        ("map", "configMap: {name: map}"),
        ("none", "configMap: {name: absent, optional: true}"),
        ("secret", "secret: {secretName: secret, items: [{key: b, path: deep/b, mode: 0400}]}"),
        ("self", &format!("downwardAPI: {{items: [{NAME}]}}")),
        ("all", &projected),
    ] {
        pod = pod.volume(name, source);
        app = app.mount(name, &format!("/v/{name}"), "");
    }
    let map = object("ConfigMap", "map", "data: {a: alpha}, binaryData: {bytes: AP8K}");
    format!("{map}{}{}", object("Secret", "secret", "stringData: {b: beta}"), pod.app(app))
}

#[test]
fn each_kind_has_its_content_and_mode() {
    on_machine(|| {
        let show =
            "cd /v; for f in map/a secret/*/* self/* all/a all/b all/name; do echo $f $(stat -Lc %a $f) $(cat $f); done
            xxd -p map/bytes; ls none; stat -c %a disk; stat -fc %T ram secret";
        let expected = [
            "map/a 644 alpha",
            "secret/deep/b 400 beta",
            "self/name 644 test",
            "all/a 440 alpha",
            "all/b 440 beta",
            "all/name 440 test",
            "00ff0a",
            "777",
            "tmpfs",
            "tmpfs",
        ];
        check_output(with_every_kind(script("app", show), "{}"), &expected);
    });
}

#[test]
fn only_empty_dirs_can_be_written_and_one_in_memory_only_to_its_limit() {
    on_machine(|| {
        let write = "exec 2>/dev/null; cd /v; for v in *; do touch $v/new && echo $v; done
            head -c 2000000 /dev/zero >ram/new; stat -c %s ram/new";
        check_output(with_every_kind(script("app", write), "{}"), &["disk", "ram", "1048576"]);
    });
}

#[test]
fn fs_group_lets_an_ordinary_user_read_secrets_and_owns_what_is_made() {
    on_machine(|| {
        let show = "cd /v; touch disk/new ram/new; stat -Lc '%a %u %g' secret/deep/b disk/new ram/new disk
            cat secret/deep/b all/b; echo; stat -c %g /shared";
        let expected = ["440 0 3000", "644 1000 3000", "644 1000 3000", "2777 0 3000", "betabeta", "0"];
        check_output(with_every_kind(script("app", show), "{runAsUser: 1000, fsGroup: 3000}"), &expected);
    });
}

#[test]
fn a_strict_umask_reaches_neither_a_container_nor_its_files() {
    on_machine(|| {
        let show = "umask; cat /v/map/a /v/self/name; echo; touch /v/disk/new /v/ram/new /part/new /dev/shm/new
            cat /etc/hosts /etc/hostname /etc/resolv.conf >/dev/termination-log
            stat -c %a / /v /v/secret/deep/ /shared";
        for image in ["BUSYBOX", "minke.invalid/host"] {
            let app =
                script("app", &format!("set -e; {show}")).set("image", image).mount("disk", "/part", "subPath: a/b");
            let mut command = std::process::Command::new("sh");
            command.args(["-c", "umask 077; exec \"$0\" run -"]).arg(minke(&[]).get_program());
            let transcript = Run::of(command, with_every_kind(app, "{runAsUser: 1000}").as_bytes()).finish();
            assert_eq!(transcript.assert_code(0).output("app"), ["0022", "alphatest", "755", "755", "755", "755"]);
        }
    });
}

#[test]
fn an_empty_dir_is_shared_outlasts_a_restart_and_goes_with_the_pod() {
    on_machine(|| {
        let app = script("app", "echo app >>/v/kept; test $(wc -l </v/kept) = 3 && cat /v/kept").mount("v", "/v", "");
        let init = script("init", "echo init >/other/kept").mount("v", "/other", "");
        let pod = Pod::of(app).init(init).volume("v", "emptyDir: {}").set("restartPolicy", "OnFailure");
        check_output(pod, &["init", "app", "app"]);
        assert_eq!(shell("find /var/lib/minke -name kept"), "");
    });
}

#[test]
fn a_sub_path_mounts_one_file_or_directory_and_mounts_nest_in_any_order() {
    on_machine(|| {
        let app = script("app", "cat /etc/one /v/inner/a; echo; touch /mine/new; ls /v/logs/test; ls /etc/passwd")
            .set("env", "[{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]")
            .mount("map", "/v/inner", "")
            .mount("v", "/v", "")
            .mount("map", "/etc/one", "subPath: a")
            .mount("v", "/mine", "subPathExpr: logs/$(POD)");
        let pod = Pod::of(app).volume("v", "emptyDir: {}").volume("map", "configMap: {name: map}");
        check_output(format!("{pod}{}", object("ConfigMap", "map", "data: {a: x}")), &["xx", "new", "/etc/passwd"]);
    });
}

#[test]
fn a_sub_path_follows_a_link_within_its_volume_and_not_one_out_of_it() {
    on_machine(|| {
        let pod = |target: &str, path: &str| {
            let init = script("init", &format!("mkdir -p /v/real/below; ln -s {target} /v/link")).mount("v", "/v", "");
            let app = script("app", "ls /v").mount("v", "/v", &format!("subPath: {path}"));
            Pod::of(app).init(init).volume("v", "emptyDir: {}")
        };
        check_output(pod("real", "link"), &["below"]);
        let climbing = format!("{}{SHARED}", "../".repeat(20));
        for (target, path) in [(SHARED, "link"), (SHARED, "link/new"), (&climbing, "link/new")] {
            let mut run = pod(target, path).start();
            run.wait_for("app * CreateContainerConfigError");
            assert_eq!(run.interrupt().count("app * Started"), 0);
        }
        assert_eq!(fs::read_dir(SHARED).unwrap().count(), 0);
    });
}

#[test]
fn a_missing_object_holds_back_the_pod_and_is_named() {
    on_machine(|| {
        let pod = Pod::of(script("app", "true").mount("v", "/v", "")).volume("v", "secret: {secretName: absent}");
        let mut run = pod.start();
        assert!(run.wait_for("FailedMount").contains("secret \"absent\" not found"));
        assert_eq!(run.interrupt().count("Started"), 0);
    });
}
