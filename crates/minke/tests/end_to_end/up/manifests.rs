//! `minke up -f`.

use super::*;

const MAP: &str = "/api/v1/namespaces/shop/configmaps/settings";

fn object(kind: &str, name: &str, rest: &str) -> String {
    format!("---\napiVersion: v1\nkind: {kind}\nmetadata: {{name: {name}, namespace: shop}}\n{rest}\n")
}

fn api() -> Kube {
    Kube::from_kubeconfig(format!("{DATA}/admin.conf"))
}

#[test]
fn a_directory_is_applied_in_an_order_that_works_and_again_at_each_start() {
    with_image(|| {
        let pod = object(
            "Pod",
            "a",
            &format!("spec: {{serviceAccountName: own, containers: [{{name: a, image: {BUSYBOX}}}]}}"),
        );
        let definition = "---\napiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n\
            metadata: {name: widgets.a.test}\nspec: {group: a.test, scope: Cluster, names: {kind: Widget, plural: widgets}, \
            versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}\n";
        let rest = object("ServiceAccount", "own", "") + &object("Namespace", "shop", "") + definition;
        let write = |data: &str| fs::write("/tmp/app/b.yml", object("ConfigMap", "settings", data)).unwrap();
        fs::create_dir("/tmp/app").unwrap();
        fs::write("/tmp/app/a.yaml", pod + "---\n{apiVersion: a.test/v1, kind: Widget, metadata: {name: w}}\n")
            .unwrap();
        write("data: {a: one, b: two}");

        answering("up -d -f /tmp/app -f -", &rest).assert_code(0);
        let first = api().find("/api/v1/namespaces/shop/pods/a");
        assert!(first.is_object() && api().find("/apis/a.test/v1/widgets/w").is_object());
        api().call("PATCH", MAP, &json!({"data": {"a": "edited", "c": "added"}}));
        command("down").assert_code(0);

        write("data: {a: three}");
        let cluster = Cluster::up("-f /tmp/app");
        assert_eq!(cluster.api.find(MAP)["data"], json!({"a": "three", "c": "added"}));
        assert_eq!(cluster.api.find("/api/v1/namespaces/shop/pods/a")["metadata"]["uid"], first["metadata"]["uid"]);
    });
}

#[test]
fn an_object_whose_webhook_does_not_answer_is_waited_for() {
    isolated(|| {
        let hook = "apiVersion: admissionregistration.k8s.io/v1\nkind: ValidatingWebhookConfiguration\n\
            metadata: {name: a}\nwebhooks: [{name: a.b.test, sideEffects: None, admissionReviewVersions: [v1], \
            clientConfig: {url: 'https://127.0.0.1:9'}, \
            rules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]}]\n";
        let objects = [hook, &object("Namespace", "shop", ""), &object("Secret", "a", "")];
        answering("up -d -f -", &objects.concat()).assert_code(0).assert_in_order(&["will be tried again"]);
        api().call("DELETE", "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/a", &json!({}));
        wait_until("the Secret", || api().find("/api/v1/namespaces/shop/secrets/a").is_object());
        command("down").assert_code(0);
    });
}

#[test]
fn a_file_that_cannot_be_read_starts_nothing_and_a_refused_object_holds_up_no_other() {
    isolated(|| {
        for flags in ["", "-d"] {
            answering(&format!("up {flags} -f -"), "a: [").assert_code(1).assert_in_order(&["<stdin>:"]);
            command(&format!("up {flags} -f /tmp/absent"))
                .assert_code(1)
                .assert_in_order(&["/tmp/absent: cannot read"]);
        }
        assert!(!exists(&format!("{DATA}/store")));

        let objects = [
            object("ConfigMap", "Bad_Name", ""),
            object("ConfigMapp", "typo", ""),
            object("ConfigMap", "webhook", "datta: {}"),
            object("ResourceQuota", "limits", ""),
            object("ConfigMap", "settings", ""),
            object("Namespace", "shop", ""),
        ];
        answering("up -d -f -", &objects.concat()).assert_code(1).assert_in_order(&[
            "ResourceQuota \"limits\" has a warning: ",
            "<stdin>:2:1: ConfigMap \"Bad_Name\" was refused: ",
            "<stdin>:7:1: ConfigMapp \"typo\" was not applied, and will be tried again: the cluster has no such kind in v1",
            "ConfigMap \"webhook\" was refused: ",
            "could not be applied: 3",
        ]);
        assert!(api().find(MAP).is_object());
        command("down").assert_code(0);
    });
}
