//! Finding a webhook, and knowing it by its certificate.

use std::sync::atomic::Ordering;

use minke_extensions::endpoint;
use rcgen::{CertificateParams, ExtendedKeyUsagePurpose, GeneralSubtree, NameConstraints, date_time_ymd};
use serde_json::{Value, json};

use crate::mock::{Mock, as_authority, bundle, identity};
use crate::world::{World, hook, service};

fn allow(_: &str, _: &Value) -> Value {
    json!({"allowed": true})
}

#[tokio::test]
async fn a_service_is_called_at_a_ready_endpoint_by_its_name_over_one_connection() {
    let (world, (kind, object), own) = (World::new(), service(), identity("hook.shop.svc", None, as_authority));
    let mock = Mock::serving(&own, &own, allow).await;
    let client = json!({"service": {"namespace": "shop", "name": "hook", "path": "/a/b", "port": 443}, "caBundle": bundle(&own)});
    world.hooks("validating", &[hook(client, json!({}))]).await;
    let refusal = async || world.create(&kind, object.clone()).await.unwrap_err().message;
    assert!(refusal().await.ends_with(r#"services "hook" not found"#));

    let metadata = json!({"namespace": "shop", "name": "hook", "labels": {"kubernetes.io/service-name": "hook"}});
    let ports = |https: u16| json!([{"name": "metrics", "port": 1}, {"name": "https", "port": https}]);
    world.put("services", json!({"metadata": metadata, "spec": {"ports": ports(443)}})).await;
    assert!(refusal().await.ends_with(r#"no endpoints available for service "hook""#));

    let subset = json!({"ports": ports(2), "addresses": [{"ip": "127.0.0.2"}], "notReadyAddresses": [{"ip": "::1"}]});
    world.put("endpoints", json!({"metadata": metadata, "subsets": [subset]})).await;
    let found = |port| endpoint(&world.store, "shop", "hook", port).map(|it| it.to_string()).map_err(|it| it.code);
    assert_eq!(
        ["https", "443", "", "2"].map(found),
        [Ok("127.0.0.2:2".into()), Ok("127.0.0.2:2".into()), Err(503), Err(503)]
    );

    let endpoints = json!([{"addresses": ["127.0.0.3"], "conditions": {"ready": false}}, {"addresses": ["127.0.0.1"]}]);
    let slice = json!({"metadata": metadata, "ports": ports(mock.port), "endpoints": endpoints});
    world.put("endpointslices.discovery.k8s.io", slice).await;
    for _ in 0..10 {
        world.create(&kind, object.clone()).await.unwrap();
    }
    let review = &mock.reviews()[9];
    assert_eq!([&review["host"], &review["url"]], ["hook.shop.svc:443", "/a/b?timeout=10s"]);
    assert_eq!(mock.log.connections.load(Ordering::Relaxed), 1);
}

#[tokio::test]
async fn a_certificate_is_trusted_where_go_trusts_it_and_nowhere_else() {
    const HERE: &str = "127.0.0.1";
    let (world, (kind, object)) = (World::new(), service());
    let is_trusted = async |own: &_, trusted: &_| {
        let mock = Mock::serving(own, trusted, allow).await;
        world.hooks("validating", &[hook(mock.client(""), json!({}))]).await;
        let outcome = world.create(&kind, object.clone()).await;
        assert!(outcome.as_ref().err().is_none_or(|status| status.message.contains("certificate")), "{outcome:?}");
        outcome.is_ok()
    };
    let (authority, impostor) = (identity("ca", None, as_authority), identity("ca", None, as_authority));
    let constrained = identity("ca", None, |parameters| {
        as_authority(parameters);
        let everywhere = GeneralSubtree::IpAddress("0.0.0.0/0".parse().unwrap());
        parameters.name_constraints =
            Some(NameConstraints { permitted_subtrees: vec![], excluded_subtrees: vec![everywhere] });
    });
    let shapes: [(_, fn(&mut CertificateParams), _); 5] = [
        (HERE, |_| {}, true),
        (HERE, |it| it.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth], true),
        (HERE, |it| it.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth], false),
        (HERE, |it| it.not_after = date_time_ymd(2001, 1, 1), false),
        ("127.0.0.2", |_| {}, false),
    ];
    for is_authority in [false, true] {
        for (index, (name, shape, is_sound)) in shapes.into_iter().enumerate() {
            let issue = |issuer| {
                identity(name, issuer, |parameters| {
                    shape(parameters);
                    is_authority.then(|| as_authority(parameters));
                })
            };
            let (own, issued) = (issue(None), issue(Some(&authority)));
            for (own, trusted) in [(&own, &own), (&issued, &authority), (&issued, &issued)] {
                assert_eq!(is_trusted(own, trusted).await, is_sound, "{is_authority} {index}");
            }
            let (twin, barred) = (issue(None), issue(Some(&constrained)));
            for (own, trusted) in [(&own, &twin), (&own, &authority), (&issued, &impostor), (&barred, &constrained)] {
                assert!(!is_trusted(own, trusted).await, "{is_authority} {index}");
            }
        }
    }
}
