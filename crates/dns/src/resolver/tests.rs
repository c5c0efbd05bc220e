use std::net::{Ipv4Addr, SocketAddr};

use hickory_proto::rr::Record;
use minke_client::Change;
use serde_json::json;
use tokio::net::UdpSocket;

use super::*;
use crate::zone::name_of;
use crate::zone::tests::{example, slice};

fn resolver(servers: &[SocketAddr]) -> Resolver {
    Resolver { zone: RwLock::new(example()), upstream: Upstream::of(servers) }
}

fn query(name: &str, wanted: RecordType) -> Message {
    let mut query = Message::new(7, MessageType::Query, OpCode::Query);
    query.add_query(Query::query(name_of(&name.replace('@', "shop.svc.cluster.local")).unwrap(), wanted));
    query
}

async fn ask(resolver: &Resolver, query: &Message, carrier: Carrier) -> Message {
    let bytes = resolver.finish(resolver.begin(&query.to_vec().unwrap(), carrier).unwrap()).await;
    let reply = Message::from_vec(&bytes).unwrap();
    assert_eq!((reply.metadata.id, &reply.queries), (7, &query.queries));
    assert!(carrier == Carrier::Tcp || bytes.len() <= query.max_payload().into());
    reply
}

/// The code, and the answers' data.
async fn summary(resolver: &Resolver, query: Message) -> String {
    let reply = ask(resolver, &query, Carrier::Udp).await;
    let answers = reply.answers.iter().map(|record| format!(" {}", record.data));
    format!("{}{}", u16::from(reply.metadata.response_code), String::from_iter(answers))
}

/// Gives every name the address 192.0.2.5 and this code, after a reply to some other query.
async fn outside_server(code: ResponseCode) -> SocketAddr {
    let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let address = socket.local_addr().unwrap();
    tokio::spawn(async move {
        let mut bytes = [0; 512];
        while let Ok((length, client)) = socket.recv_from(&mut bytes).await {
            let mut reply = Message::from_vec(&bytes[..length]).unwrap().into_response();
            socket.send_to(&Message::response(8, OpCode::Query).to_vec().unwrap(), client).await.unwrap();
            reply.metadata.response_code = code;
            reply.add_answer(Record::from_rdata(reply.queries[0].name.clone(), 1, Ipv4Addr::new(192, 0, 2, 5).into()));
            socket.send_to(&reply.to_vec().unwrap(), client).await.unwrap();
        }
    });
    address
}

#[tokio::test]
async fn aliases_are_followed_and_other_domains_are_asked_of_the_first_server_that_works() {
    let silent = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let (refusing, working) =
        (outside_server(ResponseCode::Refused).await, outside_server(ResponseCode::NoError).await);
    let resolver = resolver(&[silent.local_addr().unwrap(), refusing, working]);
    for (name, wanted, expected) in [
        ("example.test", RecordType::A, "0 192.0.2.5"),
        ("far.@", RecordType::A, "0 example.test. 192.0.2.5"),
        ("far.@", RecordType::CNAME, "0 example.test."),
        ("near.@", RecordType::A, "0 web.shop.svc.cluster.local. 10.96.0.7"),
        ("loop.@", RecordType::A, "2"),
        ("absent.@", RecordType::A, "3"),
        ("cluster.local", RecordType::AXFR, "5"),
    ] {
        assert_eq!(summary(&resolver, query(name, wanted)).await, expected, "{name}");
    }
    let times_asked = std::iter::from_fn(|| silent.try_recv(&mut [0; 512]).ok()).count();
    assert_eq!(times_asked, 2, "a server that was slow is still asked first");
}

#[test]
fn another_server_is_asked_for_no_more_than_can_be_passed_on() {
    for (offered, asked) in [(1232, 1232), (u16::MAX, MAX_DATAGRAM)] {
        let mut query = query("example.test", RecordType::TXT);
        query.edns.insert(Edns::new()).set_max_payload(offered);
        let rest = resolver(&[]).begin(&query.to_vec().unwrap(), Carrier::Udp).unwrap().rest.unwrap();
        assert_eq!(Message::from_vec(&rest).unwrap().max_payload(), asked);
    }
}

#[tokio::test]
async fn what_cannot_be_answered_gets_its_code() {
    let resolver = resolver(&[]);
    assert_eq!(summary(&resolver, query("example.test", RecordType::A)).await, "2");
    let (mut update, mut newer) = (query("web.@", RecordType::A), query("web.@", RecordType::A));
    update.metadata.op_code = OpCode::Update;
    newer.edns.insert(Edns::new()).set_version(1);
    assert_eq!([summary(&resolver, update).await, summary(&resolver, newer).await], ["4", "16"]);
    let empty = ask(&resolver, &query("web.@", RecordType::AAAA), Carrier::Udp).await;
    assert_eq!((empty.metadata.authoritative, empty.authorities[0].record_type()), (true, RecordType::SOA));
}

#[tokio::test]
async fn a_long_answer_is_cut_to_what_the_client_takes() {
    let resolver = resolver(&[]);
    let fill = |count| {
        let endpoints = Vec::from_iter((0..count).map(|n| json!({"addresses": [format!("10.73.1.{n}")]})));
        resolver.zone.write().unwrap().catalogue.take(Change::Put(slice("many", "idle", json!(endpoints))));
    };
    let size = async |query: &Message, carrier| {
        let reply = ask(&resolver, query, carrier).await;
        (reply.metadata.truncation, reply.answers.len(), reply.additionals.len())
    };
    fill(100);
    let mut addresses = query("idle.@", RecordType::A);
    assert_eq!(size(&addresses, Carrier::Udp).await, (true, 28, 0));
    assert_eq!(size(&addresses, Carrier::Tcp).await, (false, 100, 0));
    addresses.edns.insert(Edns::new()).set_max_payload(4096);
    assert_eq!(size(&addresses, Carrier::Udp).await, (false, 100, 0));
    fill(8);
    assert_eq!(size(&query("idle.@", RecordType::SRV), Carrier::Udp).await, (false, 8, 0));
    assert_eq!(size(&query("idle.@", RecordType::SRV), Carrier::Tcp).await, (false, 8, 8));
}

#[test]
fn a_malformed_packet_is_dropped_and_any_reply_is_well_formed() {
    let (resolver, mut random) = (resolver(&[]), fastrand::Rng::with_seed(1));
    let good = query("_sql._tcp.db.@", RecordType::SRV);
    let mut two = good.clone();
    two.add_query(good.queries[0].clone());
    let (response, bytes) = (good.clone().into_response().to_vec().unwrap(), good.to_vec().unwrap());
    let pointing_at_itself = [&bytes[..12], &[0xc0, 12, 0, 1, 0, 1]].concat();
    let cut_short = (0..bytes.len()).map(|length| bytes[..length].to_vec());
    for packet in cut_short.chain([response, two.to_vec().unwrap(), pointing_at_itself]) {
        assert!(resolver.begin(&packet, Carrier::Udp).is_none(), "{packet:?}");
    }
    for _ in 0..5000 {
        let mut packet = bytes.clone();
        (0..random.usize(1..4)).for_each(|_| packet[random.usize(..bytes.len())] = random.u8(..));
        if let Some(exchange) = resolver.begin(&packet, Carrier::Udp) {
            assert!(Message::from_vec(&exchange.reply_now()).is_ok(), "{packet:?}");
        }
    }
}
