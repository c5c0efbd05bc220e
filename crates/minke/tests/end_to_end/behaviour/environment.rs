//! A container's variables, command and terminal.

use minke_testbed::{HOSTNAME, Image};

use super::journal::note;
use super::pods::{Pod, check_output, object, script};
use crate::harness::{BUSYBOX, import, on_machine};

#[test]
fn variables_come_from_objects_and_values_and_the_later_one_wins() {
    on_machine(|| {
        let map = object("ConfigMap", "map", "data: {KEY: from map, BEATEN: lost}");
        let secret = object("Secret", "secret", "data: {CODED: c8OpY3JldA==}, stringData: {plain: \"two\\nlines\"}");
        let sources = "[{configMapRef: {name: map}}, {prefix: S_, secretRef: {name: secret}}, \
            {secretRef: {name: absent, optional: true}}]";
        let variables = "[{name: BEATEN, value: won}, {name: EMPTY}, \
            {name: ONE, valueFrom: {configMapKeyRef: {name: map, key: KEY}}}, \
            {name: TWO, valueFrom: {secretKeyRef: {name: secret, key: plain}}}, \
            {name: NONE, valueFrom: {secretKeyRef: {name: secret, key: absent, optional: true}}}]";
        let print = r#"printf '%s\n' "$KEY" "$S_CODED" "$BEATEN" "[${EMPTY-unset}]" "$ONE" "$TWO" "${NONE-unset}""#;
        let pod = Pod::of(script("app", print).set("envFrom", sources).set("env", variables));
        let expected = ["from map", "sécret", "won", "[]", "from map", "two", "lines", "unset"];
        check_output(format!("{pod}{map}{secret}"), &expected);
    });
}

#[test]
fn references_are_expanded_in_values_commands_and_arguments() {
    on_machine(|| {
        let app = script("app", "")
            .set("env", "[{name: A, value: printf}, {name: B, value: '$(A) $$(A) $(LATER)'}, {name: LATER, value: x}]")
            .set("command", r"['$(A)', '%s\n']")
            .set("args", "['$(B)', '$(LATER)$(LATER)', '$$(LATER)', '$(UNKNOWN)', '$LATER']");
        check_output(Pod::of(app), &["printf $(A) $(LATER)", "xx", "$(LATER)", "$(UNKNOWN)", "$LATER"]);
    });
}

#[test]
fn the_downward_api_tells_a_container_about_its_pod() {
    let manifest = format!(
        r#"
apiVersion: v1
kind: Pod
metadata: {{name: me, namespace: shop, labels: {{tier: web}}, annotations: {{owner: us}}}}
spec:
  restartPolicy: Never
  containers:
  - name: app
    image: {BUSYBOX}
    command: [sh, -c, 'echo $NAME $SPACE $TIER $OWNER $NODE $ACCOUNT $HOST_IP ${{#UID}} $MEMORY $CPU $MILLI;
      ip -o address show eth0 | grep -c " $POD_IP/"']
    resources: {{limits: {{memory: 0.125Gi, cpu: 0.9}}, requests: {{cpu: 50m}}}}
    env:
    - {{name: NAME, valueFrom: {{fieldRef: {{fieldPath: metadata.name}}}}}}
    - {{name: SPACE, valueFrom: {{fieldRef: {{fieldPath: metadata.namespace}}}}}}
    - {{name: TIER, valueFrom: {{fieldRef: {{fieldPath: "metadata.labels['tier']"}}}}}}
    - {{name: OWNER, valueFrom: {{fieldRef: {{fieldPath: "metadata.annotations['owner']"}}}}}}
    - {{name: NODE, valueFrom: {{fieldRef: {{fieldPath: spec.nodeName}}}}}}
    - {{name: ACCOUNT, valueFrom: {{fieldRef: {{fieldPath: spec.serviceAccountName}}}}}}
    - {{name: HOST_IP, valueFrom: {{fieldRef: {{fieldPath: status.hostIP}}}}}}
    - {{name: POD_IP, valueFrom: {{fieldRef: {{fieldPath: status.podIP}}}}}}
    - {{name: UID, valueFrom: {{fieldRef: {{fieldPath: metadata.uid}}}}}}
    - {{name: MEMORY, valueFrom: {{resourceFieldRef: {{resource: limits.memory, divisor: 1Mi}}}}}}
    - {{name: CPU, valueFrom: {{resourceFieldRef: {{resource: limits.cpu}}}}}}
    - {{name: MILLI, valueFrom: {{resourceFieldRef: {{resource: requests.cpu, divisor: 1m}}}}}}
"#
    );
    on_machine(|| check_output(manifest, &[&format!("me shop web us {HOSTNAME} default 127.0.0.1 36 128 1 50"), "1"]));
}

#[test]
fn a_container_has_its_images_settings_unless_it_has_its_own_and_none_of_minkes() {
    on_machine(|| {
        let image = Image::busybox()
            .config("Env", ["PATH=/bin", "FROM=image"])
            .config("WorkingDir", "/etc")
            .config("Entrypoint", ["sh", "-c", "echo $0 $FROM $PWD $HOME $HOSTNAME ${CARGO_MANIFEST_DIR-unset}"])
            .config("Cmd", ["default"]);
        import("example.test/settings:1", &image);
        let app = || script("app", "").set("image", "example.test/settings:1").set("command", "null");
        check_output(Pod::of(app()), &["default image /etc /root test unset"]);
        let own = app().set("args", "[own]").set("env", "[{name: FROM, value: pod}]").set("workingDir", "/new/place");
        check_output(Pod::of(own), &["own pod /new/place /root test unset"]);
        check_output(Pod::of(app().set("command", "[echo, alone]")), &["alone"]);
    });
}

#[test]
fn input_ends_at_once_unless_the_container_asks_for_stdin() {
    on_machine(|| {
        check_output(Pod::of(script("app", "wc -c; tty || true")), &["0", "not a tty"]);
        let waits = script("app", "timeout 1 cat 2>/dev/null || echo still open").set("stdin", true);
        let transcript = Pod::of(waits).run();
        transcript.assert_code(0).assert_in_order(&["spec.containers[0].stdin", "app | still open"]);
    });
}

#[test]
fn a_tty_container_has_a_terminal_whose_output_is_shown() {
    on_machine(|| {
        let app =
            script("app", "tty; echo $TERM >&2; await go; echo own >/dev/tty").set("tty", true).set("stdin", true);
        let mut run = Pod::of(app.set("securityContext", "{runAsUser: 1000}")).start();
        run.wait_for("app | /dev/pts/0");
        run.wait_for("app | xterm");
        note("go");
        run.finish().assert_code(0).assert_in_order(&["app | own"]);
    });
}
