//! Ingresses and their classes.

use minke_model::{At, Json, Write, formats};
use serde_json::{Value, json};

use crate::cells::{self, NONE};
use crate::checks::{self, Checks, PORTS, path_segment};
use crate::declared::{AGE, Declared, NAME, column};
use crate::services::load_balancers;
use crate::{addresses, edits};

/// What `ingressClassName` replaced.
const CLASS_ANNOTATION: &str = "kubernetes.io/ingress.class";

pub(crate) static INGRESS: Declared = Declared {
    prepare: |ingress, write| {
        if write.old.is_none() {
            ingress.put("status", json!({"loadBalancer": {}}));
        }
    },
    validate,
    generation: &["spec"],
    columns: &[
        NAME,
        column("Class", |ingress| cells::or(&ingress["spec"]["ingressClassName"], NONE)),
        column("Hosts", hosts),
        column("Address", |ingress| cells::joined(load_balancers(ingress), "")),
        column("Ports", |ingress| if ingress["spec"]["tls"].is_null() { "80" } else { "80, 443" }.into()),
        AGE,
    ],
    ..Declared::PLAIN
};

pub(crate) static INGRESS_CLASS: Declared = Declared {
    default: |class| edits::visit(class, "spec.parameters", &mut |reference| _ = reference.or_set("scope", "Cluster")),
    validate: validate_class,
    generation: &["spec"],
    columns: &[
        NAME,
        column("Controller", |class| cells::text(&class["spec"]["controller"])),
        column("Parameters", |class| match &class["spec"]["parameters"] {
            Value::Null => NONE.into(),
            target => {
                let group = target["apiGroup"].as_str().map(|group| format!(".{group}")).unwrap_or_default();
                format!("{}{group}/{}", target["kind"].text(), target["name"].text()).into()
            }
        }),
        AGE,
    ],
    ..Declared::PLAIN
};

fn validate(ingress: &At, write: Write) {
    if write.subresource == "status" {
        for balancer in ingress.below("status.loadBalancer").each("ingress") {
            balancer.field("ip").may_be(formats::ip_address);
            balancer.field("hostname").may_be(addresses::host_name);
        }
        return;
    }
    let spec = ingress.field("spec");
    spec.check(!spec["rules"].is_null() || !spec["defaultBackend"].is_null(), "needs defaultBackend or rules");
    spec.set("defaultBackend").inspect(backend);
    spec.set("ingressClassName").inspect(|name| name.conforms(formats::dns_subdomain));
    for rule in spec.each("rules") {
        rule.field("host").may_be(|host| addresses::host_name(host.strip_prefix("*.").unwrap_or(host)));
        if let Some(http) = rule.set("http") {
            http.field("paths").require();
            http.each("paths").for_each(|each| path(&each));
        }
    }
    for tls in spec.each("tls") {
        tls.each("hosts")
            .for_each(|host| host.conforms(|host| formats::dns_subdomain(host.strip_prefix("*.").unwrap_or(host))));
        tls.field("secretName").may_be(formats::dns_subdomain);
    }
    if let (Some(class), None) = (ingress.value["metadata"]["annotations"].get(CLASS_ANNOTATION), write.old) {
        let annotation = ingress.field("annotations").field(CLASS_ANNOTATION).holding(class);
        match spec.get("ingressClassName") {
            Some(name) => annotation.check(name == class, "must match ingressClassName when both are set"),
            None => annotation.warn("deprecated; use spec.ingressClassName"),
        }
    }
}

fn path(entry: &At) {
    let (kind, path) = (entry.field("pathType"), entry.field("path"));
    match kind.as_str() {
        None => return kind.required("pathType must be specified"),
        Some("Exact" | "Prefix") => path.conforms(plain_path),
        Some("ImplementationSpecific") => path.may_be(absolute),
        Some(_) => kind.one_of(&["Exact", "ImplementationSpecific", "Prefix"]),
    }
    backend(&entry.field("backend"));
}

fn absolute(path: &str) -> Result<(), &'static str> {
    checks::rule(path.starts_with('/'), "must be an absolute path")
}

fn plain_path(path: &str) -> Result<(), &'static str> {
    absolute(path)?;
    let has_detour = path.contains("//") || path.split('/').any(|part| matches!(part, "." | ".."));
    checks::rule(
        !has_detour && !path.contains("%2f") && !path.contains("%2F"),
        "must not have //, . or .. or %2F in it",
    )
}

fn backend(backend: &At) {
    match (backend.set("resource"), backend.set("service")) {
        (Some(resource), None) => reference(&resource),
        (None, Some(service)) => {
            service.field("name").needs(checks::dns_1035_label);
            match (service.field("port").set("name"), service.field("port").set("number")) {
                (Some(name), None) => name.conforms(formats::port_name),
                (None, Some(number)) => number.within(PORTS),
                (Some(_), Some(_)) => backend.wrong("the port may have a name or a number, not both"),
                (None, None) => backend.required("port name or number is required"),
            }
        }
        _ => backend.exactly_one(&["resource", "service"]),
    }
}

fn reference(reference: &At) {
    reference.set("apiGroup").inspect(|group| group.conforms(formats::dns_subdomain));
    reference.field("kind").needs(path_segment);
    reference.field("name").needs(path_segment);
}

fn hosts(ingress: &Value) -> Value {
    let rules = ingress["spec"]["rules"].items();
    let mut named = rules.iter().enumerate().filter_map(|(index, rule)| Some((index, rule["host"].as_str()?)));
    let shown = cells::joined(named.clone().take(3).map(|(_, host)| host), "*");
    match named.nth(2) {
        Some((third, _)) if third + 1 < rules.len() => format!("{} + {} more...", shown.text(), rules.len() - 3).into(),
        _ => shown,
    }
}

fn validate_class(class: &At, write: Write) {
    let controller = class.below("spec.controller");
    controller.at_most_bytes(250);
    controller.needs(checks::path_with_domain);
    write.old.inspect(|old| controller.immutable(&old["spec"]["controller"]));
    let Some(parameters) = class.field("spec").set("parameters") else { return };
    reference(&parameters);
    match parameters["scope"].text() {
        "Cluster" => parameters.field("namespace").unwanted("may not be set when scope is Cluster"),
        "Namespace" => parameters.field("namespace").needs(formats::dns_label),
        _ => parameters.field("scope").one_of(&["Cluster", "Namespace"]),
    }
}
