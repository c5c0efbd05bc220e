//! More network namespaces inside a throwaway machine: empty ones, and a host beyond its uplink.

use std::fs::File;
use std::net::Ipv4Addr;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicU32, Ordering};

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use crate::isolation::assert_inside;
use crate::tools::shell;

/// The throwaway machine's address on `eth0`, once [`Netns::outside`] has made that link.
pub const MACHINE_ADDRESS: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 2);
/// The address of the host at the other end.
pub const OUTSIDE_ADDRESS: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 1);

/// A network namespace that lasts as long as the throwaway machine, even if dropped.
pub struct Netns {
    name: String,
    file: File,
}

impl Netns {
    /// A namespace with nothing set up, not even `lo`.
    pub fn empty() -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        assert_inside();
        let name = format!("testbed{}", MADE.fetch_add(1, Ordering::Relaxed));
        shell(&format!("ip netns add {name}"));
        let file = File::open(format!("/run/netns/{name}")).expect("open a network namespace");
        Self { name, file }
    }

    /// Gives the machine an uplink, `eth0`, and a default route to this new host, which knows no route to pods.
    pub fn outside() -> Self {
        let outside = Self::empty();
        outside.plug_in("eth0", MACHINE_ADDRESS, OUTSIDE_ADDRESS);
        shell(&format!("ip route add default via {OUTSIDE_ADDRESS}"));
        outside
    }

    /// Joins this namespace to the machine by a link in a /24, called `link` at both ends.
    pub fn plug_in(&self, link: &str, machine_address: Ipv4Addr, own_address: Ipv4Addr) {
        let configure = |address| format!("ip address add {address}/24 dev {link}; ip link set {link} up");
        shell(&format!("ip link add {link} type veth peer name {link} netns {}", self.name));
        shell(&configure(machine_address));
        self.enter(|| shell(&format!("ip link set lo up; {}", configure(own_address))));
        crate::wait_until("the link to come up", || {
            let is_up = || shell(&format!("ip link show {link}")).contains("state UP");
            is_up() && self.enter(is_up)
        });
    }

    /// Lets go of the namespace, which ends unless something else holds it.
    pub fn end(self) {
        shell(&format!("ip netns delete {}", self.name));
    }

    /// Runs `work` on a thread in this namespace. Sockets and programs that it opens stay there.
    pub fn enter<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let enter_and_work = || {
            move_into_link_name_space(self.as_fd(), Some(LinkNameSpaceType::Network)).expect("enter a namespace");
            work()
        };
        std::thread::scope(|scope| scope.spawn(enter_and_work).join())
            .unwrap_or_else(|failure| std::panic::resume_unwind(failure))
    }
}

impl AsFd for Netns {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}
