//! Makes a pod's link and sets up both ends.

use std::io;
use std::net::Ipv4Addr;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::time::{Duration, Instant};

use netlink_packet_core::{NLM_F_CREATE, NLM_F_EXCL};
use netlink_packet_route::AddressFamily;
use netlink_packet_route::address::{AddressAttribute, AddressMessage};
use netlink_packet_route::link::{
    AfSpecInet, AfSpecUnspec, InetDevConf, InfoData, InfoKind, InfoVeth, LinkAttribute, LinkFlags, LinkInfo,
    LinkMessage,
};
use netlink_packet_route::neighbour::{NeighbourAddress, NeighbourAttribute, NeighbourMessage, NeighbourState};
use netlink_packet_route::route::{
    RouteAddress, RouteAttribute, RouteFlags, RouteHeader, RouteMessage, RouteProtocol, RouteScope, RouteType,
};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::query::{Link, message};
use super::{Addresses, GATEWAY, PREFIX, RTM_NEWLINK, RTM_SETLINK, set_sysctl};
use crate::error::{Error, Result, Step};
use crate::netlink::{Batch, Socket};
use crate::owner::Owner;

const RTM_NEWADDR: u16 = 20;
const RTM_NEWROUTE: u16 = 24;
const RTM_NEWNEIGH: u16 = 28;
const NEW: u16 = NLM_F_CREATE | NLM_F_EXCL;

const POD_LINK: &str = "eth0";
const LOOPBACK_INDEX: u32 = 1;
const CARRIER_TIMEOUT: Duration = Duration::from_secs(10);

/// The machine's end of a pod's link.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Veth {
    /// The kernel never gives an index to a later link, as it does a name.
    pub(crate) index: u32,
    /// The pod's.
    pub(crate) address: Ipv4Addr,
}

impl Veth {
    /// Takes the first free address, by making the link that is named after it.
    pub(crate) fn create(
        (host, pod): (&Socket, &Socket),
        netns: BorrowedFd,
        owner: &Owner,
        addresses: &Addresses,
        mtu: u32,
    ) -> Result<Self> {
        for address in addresses.candidates() {
            match host.run(Batch::of(RTM_NEWLINK, NEW, &pair(address, netns, owner, mtu))) {
                // The other name that can be taken is the pod's own.
                Err(Errno::EXIST) if Link::by_name(pod, POD_LINK).is_err() => continue,
                Err(Errno::OPNOTSUPP) => Err(io::Error::other("the kernel has no veth driver; try `modprobe veth`")),
                made => made.map_err(io::Error::from),
            }
            .step("make the pod's link")?;
            let link = Link::by_name(host, &name(address)).step("find the pod's link")?;
            return Ok(Self { index: link.index, address });
        }
        Err(Error::RangeFull(addresses.range()))
    }

    /// Each end gets one address, one route and one permanent neighbour, which spares it ARP and the machine-wide
    /// limit on learnt neighbours.
    pub(crate) fn configure(self, (host, pod): (&Socket, &Socket), owner: &Owner) -> Result<()> {
        // Or the pod could reach the machine's link-local address, past every rule, and advertise itself as a router.
        match set_sysctl("ipv6", &name(self.address), "disable_ipv6", true) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            set => set.step("switch off IPv6 on the pod's link")?,
        }
        let mut settings = InetDevConf::default();
        (settings.forwarding, settings.rp_filter) = (1, 1);
        let settings =
            LinkAttribute::AfSpecUnspec(vec![AfSpecUnspec::Inet(vec![AfSpecInet::DevConfRequest(settings)])]);
        let host_end = Batch::of(RTM_SETLINK, 0, &up(message(self.index, [settings])))
            .and(RTM_NEWADDR, NEW, &address(self.index, GATEWAY))
            .and(RTM_NEWROUTE, NEW, &route_to_pod(self.index, self.address))
            .and(RTM_NEWNEIGH, NEW, &neighbour(self.index, self.address, pod_mac(self.address)));
        host.run(host_end).step("set up the machine's end of the pod's link")?;

        let index = Link::by_name(pod, POD_LINK).step("find the pod's end of its link")?.index;
        let pod_end = Batch::of(RTM_SETLINK, 0, &up(message(LOOPBACK_INDEX, [])))
            .and(RTM_SETLINK, 0, &up(message(index, [])))
            .and(RTM_NEWADDR, NEW, &address(index, self.address))
            .and(RTM_NEWROUTE, NEW, &default_route(index))
            .and(RTM_NEWNEIGH, NEW, &neighbour(index, GATEWAY, owner.mac));
        pod.run(pod_end).step("set up the pod's end of its link")?;
        self.await_carrier(host).step("bring up the pod's link")
    }

    /// Whether the link is still there, and is this owner's.
    pub(crate) fn exists(self, host: &Socket, owner: &Owner) -> bool {
        Link::by_index(host, self.index)
            .is_ok_and(|link| link.name == name(self.address) && link.mac == Some(owner.mac))
    }

    /// The end that came up first drops packets until a kernel worker has seen its carrier, and a lost SYN costs a
    /// second. Recent kernels do that work when asked about the link, so the first look is enough.
    fn await_carrier(self, host: &Socket) -> Result<(), Errno> {
        let deadline = Instant::now() + CARRIER_TIMEOUT;
        while !Link::by_index(host, self.index)?.carries_traffic {
            if Instant::now() > deadline {
                return Err(Errno::TIMEDOUT);
            }
            std::thread::sleep(Duration::from_micros(200));
        }
        Ok(())
    }
}

/// Lets connections to 127.0.0.1 be sent on to the pod at this address, if there is one. Call it only once the rules
/// that stop the pod from doing the reverse are in place.
pub(crate) fn allow_loopback_clients(pod: Ipv4Addr) -> Result<()> {
    match set_sysctl("ipv4", &name(pod), "route_localnet", true) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        set => set.step("open ports on 127.0.0.1"),
    }
}

/// For a namespace that gets its other links from someone else.
pub fn raise_loopback(netns: BorrowedFd) -> Result<()> {
    let pod = Socket::route_in(netns).step("enter the pod's network namespace")?;
    pod.run(Batch::of(RTM_SETLINK, 0, &up(message(LOOPBACK_INDEX, [])))).step("bring up the pod's loopback interface")
}

fn name(address: Ipv4Addr) -> String {
    format!("{PREFIX}{:08x}", address.to_bits())
}

fn pod_mac(address: Ipv4Addr) -> [u8; 6] {
    let [a, b, c, d] = address.octets();
    [0x02, 0x73, a, b, c, d]
}

fn pair(address: Ipv4Addr, netns: BorrowedFd, owner: &Owner, mtu: u32) -> LinkMessage {
    use LinkAttribute::{Address, IfName, Mtu, NetNsFd, NumRxQueues, NumTxQueues};
    // By default each end gets queues for every CPU, which take time to make and to free.
    let end = |name, mac: [u8; 6], more| {
        message(0, [IfName(name), Address(mac.into()), Mtu(mtu), NumRxQueues(1), NumTxQueues(1), more])
    };
    let peer = end(POD_LINK.to_owned(), pod_mac(address), NetNsFd(netns.as_raw_fd()));
    let info = vec![LinkInfo::Kind(InfoKind::Veth), LinkInfo::Data(InfoData::Veth(InfoVeth::Peer(peer)))];
    end(name(address), owner.mac, LinkAttribute::LinkInfo(info))
}

fn up(mut link: LinkMessage) -> LinkMessage {
    (link.header.flags, link.header.change_mask) = (LinkFlags::Up, LinkFlags::Up);
    link
}

fn address(index: u32, address: Ipv4Addr) -> AddressMessage {
    let mut message = AddressMessage::default();
    (message.header.family, message.header.prefix_len, message.header.index) = (AddressFamily::Inet, 32, index);
    message.attributes.push(AddressAttribute::Local(address.into()));
    message
}

fn route(index: u32, target: RouteAttribute) -> RouteMessage {
    let mut message = RouteMessage::default();
    message.header.address_family = AddressFamily::Inet;
    message.header.table = RouteHeader::RT_TABLE_MAIN;
    message.header.protocol = RouteProtocol::Boot;
    message.header.kind = RouteType::Unicast;
    message.attributes = vec![RouteAttribute::Oif(index), target];
    message
}

fn route_to_pod(index: u32, pod: Ipv4Addr) -> RouteMessage {
    let mut message = route(index, RouteAttribute::Destination(RouteAddress::Inet(pod)));
    (message.header.destination_prefix_length, message.header.scope) = (32, RouteScope::Link);
    message
}

fn default_route(index: u32) -> RouteMessage {
    let mut message = route(index, RouteAttribute::Gateway(RouteAddress::Inet(GATEWAY)));
    message.header.flags = RouteFlags::Onlink;
    message
}

fn neighbour(index: u32, address: Ipv4Addr, mac: [u8; 6]) -> NeighbourMessage {
    let mut message = NeighbourMessage::default();
    (message.header.family, message.header.ifindex) = (AddressFamily::Inet, index);
    message.header.state = NeighbourState::Permanent;
    message.attributes = vec![
        NeighbourAttribute::Destination(NeighbourAddress::Inet(address)),
        NeighbourAttribute::LinkLayerAddress(mac.into()),
    ];
    message
}
