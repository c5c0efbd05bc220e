//! What can be checked without upstream's programs.

use minke_model::Json;
use minke_openapi::document;
use serde_json::{Value, json};

use crate::{all_paths, gadget_schema, kinds_with, read, schemas};

fn references<'a>(value: &'a Value, found: &mut Vec<&'a str>) {
    found.extend(value["$ref"].as_str());
    value.items().iter().chain(value.entries().map(|(_, each)| each)).for_each(|each| references(each, found));
}

#[test]
fn each_document_has_all_that_it_refers_to() {
    let kinds = kinds_with(gadget_schema());
    for path in all_paths(&kinds) {
        let (document, mut found) = (read(&path, &kinds), Vec::new());
        references(&document, &mut found);
        assert!(found.len() > 10, "{path}");
        found.iter().for_each(|target| assert!(document.pointer(&target[1..]).is_some(), "{path} lacks {target}"));
    }
}

#[test]
fn a_hash_changes_with_its_own_document_alone() {
    let mut reworded = gadget_schema();
    reworded.put("description", "A gadget.".into());
    let [before, after] = [gadget_schema(), reworded].map(kinds_with);
    let changed =
        |path: &&String| document(path, "", &before).unwrap().etag != document(path, "", &after).unwrap().etag;
    let paths = all_paths(&before);
    assert_eq!(
        paths.iter().filter(changed).collect::<Vec<_>>(),
        ["/openapi/v3/apis/tools.example.com/v1", "/openapi/v2"]
    );

    let hash = document("/openapi/v3/api/v1", "", &before).unwrap().etag;
    let entry = &read("/openapi/v3", &before)["paths"]["api/v1"];
    assert_eq!(*entry, json!({"serverRelativeURL": format!("/openapi/v3/api/v1?hash={hash}")}));
}

#[test]
fn the_request_chooses_the_document() {
    let kinds = kinds_with(gadget_schema());
    let protobuf = "application/com.github.proto-openapi.spec.v2@v1.0+protobuf";
    let [first, second, any] =
        [format!("{protobuf}, application/json"), format!("application/json, {protobuf}"), "*/*".into()]
            .map(|accept| document("/openapi/v2", &accept, &kinds).unwrap());
    assert_eq!(first.content_type, protobuf.replace('@', "."));
    assert_eq!([second.content_type, any.content_type], ["application/json"; 2]);
    assert_ne!(first.etag, second.etag);
    for path in ["/openapi", "/openapi/v3/apis/v1", "/openapi/v3/apis//v1", "/openapi/v3/api/apps/v1", "/openapi/v30"] {
        assert!(document(path, "", &kinds).is_none(), "{path}");
    }
}

#[test]
fn nearly_every_built_in_field_is_described() {
    let document = read("/openapi/v3/api/v1", &kinds_with(gadget_schema()));
    let fields = || schemas(&document).entries().flat_map(|(_, schema)| schema["properties"].entries());
    let described = fields().filter(|(_, field)| field["description"].text().len() > 10).count();
    assert!(described * 100 > fields().count() * 95, "{described} of {}", fields().count());
}
