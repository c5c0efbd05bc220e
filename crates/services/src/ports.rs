//! The sockets that hold ports of the machine. The kernel gives a port to one socket, so none is ever taken from a
//! program or a pod.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::net::Ipv4Addr;
use std::os::fd::OwnedFd;

use minke_client::{Client, Error};
use minke_model::pod::{is_cut_short, is_finished};
use minke_model::{Json, pod};
use minke_network::{Frontend, Protocol};
use serde_json::Value;

use crate::health::HealthCheck;
use crate::model::Machine;
use crate::objects::{Service, port_number, protocol};
use crate::wishes::Wish;

enum Hold {
    /// With no socket if the address is not the machine's.
    Traffic {
        _socket: Option<OwnedFd>,
    },
    HealthCheck(HealthCheck),
}

#[derive(Default)]
pub(crate) struct Ports {
    own: Vec<u16>,
    held: BTreeMap<Frontend, Hold>,
    /// They stay open until their rules have gone.
    released: BTreeMap<(Protocol, u16), Vec<Hold>>,
    /// The host ports that pods ask for. A pod that is about to start, as after a reboot, has no socket yet.
    of_pods: BTreeSet<(Protocol, u16)>,
}

impl Ports {
    pub(crate) fn new(own: Vec<u16>) -> Self {
        Self { own, ..Self::default() }
    }

    pub(crate) async fn learn_those_of_pods(&mut self, client: &Client) -> Result<(), Error> {
        let pods = client.get("/api/v1/pods").await?;
        let lasting = pods["items"].items().iter().filter(|pod| may_run_here(pod));
        let containers = lasting.flat_map(|pod| pod::containers(&pod["spec"]));
        let ports = containers.flat_map(|container| container["ports"].items());
        self.of_pods = ports.filter_map(|port| protocol(port).zip(port_number(&port["hostPort"]))).collect();
        Ok(())
    }

    pub(crate) fn close_released(&mut self) {
        self.released.clear();
    }

    pub(crate) fn seems_free(&self, frontend: Frontend) -> bool {
        !self.is_own(frontend) && (!self.is_on_the_machine(frontend) || frontend.reserve().is_ok())
    }

    fn is_own(&self, frontend: Frontend) -> bool {
        frontend.protocol == Protocol::Tcp && self.own.contains(&frontend.port) && self.is_on_the_machine(frontend)
    }

    fn is_on_the_machine(&self, frontend: Frontend) -> bool {
        frontend.address.is_none_or(|address| self.is_local(address))
    }

    fn open(&mut self, frontend: Frontend, service: &Service, wish: &Wish) -> Result<Hold, String> {
        let port = (frontend.protocol, frontend.port);
        if !self.is_on_the_machine(frontend) {
            return Ok(Hold::Traffic { _socket: None });
        } else if self.is_own(frontend) {
            return Err(format!("port {frontend} is in use by minke itself"));
        } else if service.was_refused && self.of_pods.contains(&port) {
            return Err(in_use(frontend));
        }
        self.released.remove(&port);
        match wish {
            Wish::Traffic { .. } => match frontend.reserve() {
                Ok(socket) => Ok(Hold::Traffic { _socket: Some(socket) }),
                Err(minke_network::Error::PortInUse(_)) => Err(in_use(frontend)),
                Err(error) => Err(error.to_string()),
            },
            Wish::HealthCheck(endpoints) => match HealthCheck::serve(frontend.port, &service.key, *endpoints) {
                Ok(check) => Ok(Hold::HealthCheck(check)),
                Err(error) if error.kind() == ErrorKind::AddrInUse => Err(in_use(frontend)),
                Err(error) => Err(format!("cannot open port {frontend}: {error}")),
            },
        }
    }
}

/// One that a shutdown has ended will run again or be replaced, and must then find its port free.
fn may_run_here(pod: &Value) -> bool {
    !pod["spec"]["nodeName"].is_null() && (is_cut_short(pod) || !is_finished(pod))
}

fn in_use(frontend: Frontend) -> String {
    format!("port {frontend} is in use on the node by another program, pod or Service")
}

impl Machine for Ports {
    fn is_local(&self, address: Ipv4Addr) -> bool {
        minke_network::is_local(address)
    }

    fn hold(&mut self, frontend: Frontend, service: &Service, wish: &Wish) -> Result<(), String> {
        match (self.held.get(&frontend), wish) {
            (Some(Hold::Traffic { .. }), Wish::Traffic { .. }) => {}
            (Some(Hold::HealthCheck(check)), Wish::HealthCheck(endpoints)) => check.set(*endpoints),
            _ => {
                self.release(frontend);
                let hold = self.open(frontend, service, wish)?;
                self.held.insert(frontend, hold);
            }
        }
        Ok(())
    }

    fn release(&mut self, frontend: Frontend) {
        if let Some(hold) = self.held.remove(&frontend) {
            self.released.entry((frontend.protocol, frontend.port)).or_default().push(hold);
        }
    }
}

#[test]
fn a_pod_keeps_its_claim_through_a_shutdown_unless_it_has_ended_for_good() {
    for (policy, phase, reason, expected) in [
        ("Never", "Pending", "", true),
        ("Always", "Succeeded", "Terminated", true),
        ("OnFailure", "Failed", "Terminated", true),
        ("OnFailure", "Succeeded", "Terminated", false),
        ("Never", "Failed", "Terminated", false),
        ("Never", "Failed", "NodeShutdown", true),
        ("Always", "Failed", "Evicted", false),
    ] {
        let spec = serde_json::json!({"nodeName": "n", "restartPolicy": policy});
        let pod = serde_json::json!({"spec": spec, "status": {"phase": phase, "reason": reason}});
        assert_eq!(may_run_here(&pod), expected, "{pod}");
    }
}
