//! The sources that a pod's volume and a PersistentVolume can both have.

use minke_model::formats::dns_label;
use minke_model::{At, FaultKind, Json};

use super::checks::{Checks, without_parent};

const HOST_PATH_TYPES: [&str; 8] =
    ["", "Directory", "DirectoryOrCreate", "File", "FileOrCreate", "Socket", "CharDevice", "BlockDevice"];

fn required_fields(name: &str) -> &'static [&'static str] {
    match name {
        "awsElasticBlockStore" | "cinder" | "portworxVolume" => &["volumeID"],
        "azureDisk" => &["diskName", "diskURI"],
        "azureFile" => &["secretName", "shareName"],
        "cephfs" => &["monitors"],
        "flexVolume" => &["driver"],
        "gcePersistentDisk" => &["pdName"],
        "glusterfs" => &["endpoints", "path"],
        "iscsi" => &["targetPortal", "iqn"],
        "nfs" => &["server", "path"],
        "photonPersistentDisk" => &["pdID"],
        "quobyte" => &["registry", "volume"],
        "rbd" => &["monitors", "image"],
        "scaleIO" => &["gateway", "system", "volumeName"],
        "storageos" => &["volumeName"],
        "vsphereVolume" => &["volumePath"],
        _ => &[],
    }
}

/// `name` is that of the source's field, such as `nfs`.
pub fn storage_source(name: &str, source: &At) {
    required_fields(name).iter().for_each(|field| _ = source.field(field).require());
    match name {
        "hostPath" if source.field("path").require() => {
            source.field("path").may_be(without_parent);
            source.field("type").may_be_one_of(&HOST_PATH_TYPES);
        }
        "nfs" => source.field("path").check(source["path"].text().starts_with('/'), "must be an absolute path"),
        "awsElasticBlockStore" | "gcePersistentDisk" => source.field("partition").within(0..=255),
        "azureDisk" => azure_disk(source),
        "cinder" => _ = source.set("secretRef").inspect(|secret| _ = secret.field("name").require()),
        "fc" => fibre_channel(source),
        "flexVolume" => {
            for (key, option) in source.each_entry("options") {
                let domain = format!(".{}", key.split('/').next().unwrap_or_default().to_ascii_lowercase());
                if domain.ends_with(".kubernetes.io") || domain.ends_with(".k8s.io") {
                    option.wrong("keys in kubernetes.io and k8s.io are reserved");
                }
            }
        }
        "flocker" => {
            match ["datasetName", "datasetUUID"].map(|name| source[name].is_null()) {
                [true, true] => source.required("needs datasetName or datasetUUID"),
                [false, false] => source.wrong("may have only one of datasetName, datasetUUID"),
                _ => {}
            }
            source.field("datasetName").check(!source["datasetName"].text().contains('/'), "must have no '/'");
        }
        "iscsi" => iscsi(source),
        "quobyte" => {
            let registry = source.field("registry");
            let is_address = |text: &str| {
                text.rsplit_once(':').is_some_and(|(host, _)| !host.contains(':') || host.starts_with('['))
            };
            registry
                .check(registry.value == "" || registry.text().split(',').all(is_address), "must be HOST:PORT pairs");
            if source["tenant"].text().len() > 64 {
                source.field("tenant").required("must be at most 64 characters");
            }
        }
        "storageos" => {
            source.field("volumeName").may_be(dns_label);
            source.field("volumeNamespace").may_be(dns_label);
            source.set("secretRef").inspect(|secret| _ = secret.field("name").require());
        }
        _ => {}
    }
}

fn azure_disk(source: &At) {
    source.field("cachingMode").may_be_one_of(&["None", "ReadOnly", "ReadWrite"]);
    source.field("kind").may_be_one_of(&["Shared", "Dedicated", "Managed"]);
    let start = if source["kind"] == "Managed" { "/subscriptions/" } else { "https://" };
    if !source["diskURI"].text().starts_with(start) {
        source.field("diskURI").raise(FaultKind::Unsupported, format_args!("must start with {start}"));
    }
}

fn fibre_channel(source: &At) {
    let targets = source.field("targetWWNs");
    match (targets.is_null(), source["wwids"].is_null()) {
        (true, true) => targets.required("needs targetWWNs or wwids"),
        (false, false) => targets.wrong("cannot be set together with wwids"),
        _ => {}
    }
    if !targets.is_null() && source.field("lun").require() {
        source.field("lun").within(0..=255);
    }
}

fn iscsi(source: &At) {
    for name in ["iqn", "initiatorName"].iter().filter_map(|name| source.set(name)).filter(|name| name.value != "") {
        name.check(is_iscsi_name(name.text()), "must be an iSCSI name, such as iqn.2001-04.com.example:disk");
    }
    source.field("lun").within(0..=255);
    if source["chapAuthDiscovery"] == true || source["chapAuthSession"] == true {
        source.field("secretRef").require();
    }
}

fn is_iscsi_name(text: &str) -> bool {
    let is_all = |text: &str, length, test: fn(&u8) -> bool| text.len() == length && text.as_bytes().iter().all(test);
    match text.split_once('.') {
        Some(("eui", rest)) => is_all(rest, 16, u8::is_ascii_alphanumeric),
        Some(("naa", rest)) => is_all(rest, 32, u8::is_ascii_alphanumeric),
        Some(("iqn", rest)) => {
            let date =
                rest.split_once('.').and_then(|(date, rest)| Some((date.split_once('-')?, rest.split_once(':')?)));
            date.is_some_and(|((year, month), (domain, disk))| {
                is_all(year, 4, u8::is_ascii_digit)
                    && is_all(month, 2, u8::is_ascii_digit)
                    && !domain.is_empty()
                    && !disk.is_empty()
                    && !disk.contains(|c: char| c.is_whitespace() || ",;*&$|".contains(c))
            })
        }
        _ => false,
    }
}
