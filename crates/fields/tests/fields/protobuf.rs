//! Bodies that kubectl 1.34 has sent, and broken ones.

use minke_fields::{Struct, from_protobuf, normalize};
use minke_model::Json;
use serde_json::{Value, json};

use crate::samples::{kinds, normalized};

/// `kubectl create service clusterip web --tcp=80:http,81:8081`
const SERVICE: &[u8] =
    b"k8s\x00\n\r\n\x02v1\x12\x07Service\x12\x89\x01\n\x1f\n\x03web\x12\x00\x1a\x00\"\x00*\x002\x008\
    \x00B\x00Z\n\n\x03app\x12\x03web\x12b\n\x1e\n\x0780-http\x12\x03TCP\x18P\"\n\x08\x01\x10\x00\x1a\x04http(\x00\n\x1b\
    \n\x0781-8081\x12\x03TCP\x18Q\"\x07\x08\x00\x10\x91?\x1a\x00(\x00\x12\n\n\x03app\x12\x03web\x1a\x00\"\tClusterIP:\
    \x00B\x00R\x00Z\x00`\x00h\x00\x1a\x02\n\x00\x1a\x00\"\x00";
/// `kubectl create token robot --audience=vault --duration=10m`
const TOKEN: &[u8] = b"k8s\x00\n(\n\x18authentication.k8s.io/v1\x12\x0cTokenRequest\x12$\n\x10\n\x00\x12\x00\x1a\x00\"\
    \x00*\x002\x008\x00B\x00\x12\n\n\x05vault \xd8\x04\x1a\x04\n\x00\x12\x00\x1a\x00\"\x00";
/// `kubectl create quota q --hard=cpu=0.5`
const QUOTA: &[u8] =
    b"k8s\x00\n\x13\n\x02v1\x12\rResourceQuota\x12&\n\x11\n\x01q\x12\x00\x1a\x00\"\x00*\x002\x008\x00B\
    \x00\x12\x0f\n\r\n\x03cpu\x12\x06\n\x04500m\x1a\x00\x1a\x00\"\x00";

fn field(number: u8, content: &[u8]) -> Vec<u8> {
    let varint = |bits: usize| {
        let shifts = (0..64).step_by(7).take_while(move |shift| *shift == 0 || bits >> shift > 0);
        shifts.map(move |shift| (bits >> shift) as u8 & 0x7f | u8::from(bits >> shift > 0x7f) << 7)
    };
    varint(usize::from(number) << 3 | 2).chain(varint(content.len())).chain(content.iter().copied()).collect()
}

fn envelope(of: Struct, message: &[u8]) -> Vec<u8> {
    let names = [field(1, of.api_version().unwrap().as_bytes()), field(2, of.name().as_bytes())].concat();
    [b"k8s\0".into(), field(1, &names), field(2, message)].concat()
}

fn read(of: Struct, body: &[u8]) -> Value {
    normalized(of, from_protobuf(body).unwrap())
}

#[test]
fn kubectls_bodies_are_read() {
    let ports = json!([
        {"name": "80-http", "protocol": "TCP", "port": 80, "targetPort": "http"},
        {"name": "81-8081", "protocol": "TCP", "port": 81, "targetPort": 8081},
    ]);
    let service = json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": "web", "labels": {"app": "web"}},
        "spec": {"ports": ports, "selector": {"app": "web"}, "type": "ClusterIP"},
        "status": {"loadBalancer": {}},
    });
    assert_eq!(read(Struct::Service, SERVICE), service);
    let request = read(Struct::AuthenticationV1TokenRequest, TOKEN);
    assert_eq!(request["spec"], json!({"audiences": ["vault"], "boundObjectRef": null, "expirationSeconds": 600}));
    assert_eq!(read(Struct::ResourceQuota, QUOTA)["spec"], json!({"hard": {"cpu": "500m"}}));
}

#[test]
fn what_other_encoders_may_do_is_understood() {
    // An unknown field, a struct in two parts, and numbers both packed and not.
    let groups = |content: &[u8]| field(2, &field(14, content));
    let pod = [field(99, b"new"), groups(&field(4, &[1, 2])), groups(&[4 << 3, 3])].concat();
    let pod = read(Struct::Pod, &envelope(Struct::Pod, &pod));
    assert_eq!(pod["spec"]["securityContext"], json!({"supplementalGroups": [1, 2, 3]}));

    let options = read(Struct::DeleteOptions, &envelope(Struct::DeleteOptions, &[1 << 3, 0]));
    assert_eq!(options["gracePeriodSeconds"], 0);
}

#[test]
fn a_refusal_says_where_and_why() {
    let refusal = |body: &[u8]| from_protobuf(body).unwrap_err();
    assert_eq!(refusal(b"{}"), "the protobuf envelope: does not start with k8s\\0");
    assert_eq!(refusal(&SERVICE[..40]), "the protobuf envelope: the message is cut short");
    assert_eq!(refusal(b"k8s\0"), "no kind \"\" in \"\" can be read from protobuf");
    assert_eq!(refusal(&envelope(Struct::Pod, &field(1, &[1 << 3, 7]))), "Pod.metadata.name: has the wrong wire type");
}

#[test]
fn depth_and_growth_are_bounded() {
    let definition = |levels: usize, innermost: Vec<u8>| {
        // Through `not`, then `openAPIV3Schema`, `schema`, `versions` and `spec`.
        let numbers = std::iter::repeat_n(28, levels).chain([1, 4, 7, 2]);
        from_protobuf(&envelope(
            Struct::CustomResourceDefinition,
            &numbers.fold(innermost, |inner, n| field(n, &inner)),
        ))
    };
    let default = |levels: usize| field(8, &field(1, ("[".repeat(levels) + &"]".repeat(levels)).as_bytes()));
    let deep = definition(100, default(10)).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&deep.to_string()).unwrap(), deep);
    for refused in [definition(100, default(30)), definition(2000, Vec::new())] {
        assert!(refused.unwrap_err().ends_with("is nested too deeply"));
    }
    let containers = envelope(Struct::Pod, &field(2, &field(2, b"").repeat(200_000)));
    assert_eq!(from_protobuf(&containers).unwrap_err(), "Pod.spec.containers: has too many entries");
}

fn random_message(random: &mut fastrand::Rng, depth: usize) -> Vec<u8> {
    let mut message = Vec::new();
    for _ in 0..random.usize(..4) {
        let number = random.u8(1..if depth < 2 { 4 } else { 15 });
        message.extend(match random.u8(..12) {
            0 => vec![number << 3, random.u8(..0x80)],
            1 => [number << 3].into_iter().chain([0xff; 8]).chain([random.u8(..0x80)]).collect(),
            _ if depth < 6 => field(number, &random_message(random, depth + 1)),
            _ => field(number, b"1"),
        });
    }
    message
}

#[test]
fn any_bytes_give_an_error_or_an_object_with_only_known_fields() {
    let mut random = fastrand::Rng::with_seed(1);
    let kinds: Vec<_> = kinds().collect();
    let mut accepted = 0;
    for _ in 0..20_000 {
        let mut body = match random.choice([Some(SERVICE), Some(TOKEN), Some(QUOTA), None, None, None]).unwrap() {
            Some(real) => real.to_vec(),
            None => envelope(*random.choice(&kinds).unwrap(), &random_message(&mut random, 0)),
        };
        for _ in 0..random.usize(..3) {
            let at = random.usize(..body.len());
            body[at] = random.u8(..);
        }
        let Ok(mut object) = from_protobuf(&body) else { continue };
        let of = Struct::of(object["apiVersion"].text(), object["kind"].text()).unwrap();
        // A quantity's text is checked only here.
        match normalize(of, &mut object) {
            Ok(unknown) => assert!(unknown.is_empty() && normalized(of, object.clone()) == object, "{body:?}"),
            Err(error) => assert!(error.contains("a quantity is"), "{error}: {body:?}"),
        }
        accepted += 1;
    }
    assert!((2000..18_000).contains(&accepted), "{accepted}");
}
