//! A process's user, groups and capabilities.

use anyhow::{Context, Result, ensure};
use oci_spec::runtime::{Capabilities, Capability, Process, User};
use rustix::io::Errno;
use rustix::thread::{self, CapabilitySet, CapabilitySets, Gid, Uid};

pub(crate) struct Privileges<'a> {
    user: &'a User,
    bounding: CapabilitySet,
    sets: CapabilitySets,
    ambient: CapabilitySet,
    no_new_privileges: bool,
}

/// The capability's bit in the kernel's sets.
fn capability_bit(capability: Capability) -> Option<CapabilitySet> {
    CapabilitySet::from_name(&capability.to_string())
}

fn bits(capabilities: Option<&Capabilities>) -> Result<CapabilitySet> {
    let bit =
        |capability: &Capability| capability_bit(*capability).with_context(|| format!("CAP_{capability} is unknown"));
    capabilities.into_iter().flatten().map(bit).collect()
}

impl<'a> Privileges<'a> {
    pub(crate) fn none(user: &'a User) -> Self {
        let none = CapabilitySet::empty();
        let sets = CapabilitySets { effective: none, permitted: none, inheritable: none };
        Self { user, bounding: none, sets, ambient: none, no_new_privileges: true }
    }

    pub(super) fn of(process: &'a Process) -> Result<Self> {
        let mut privileges = Self::none(process.user());
        privileges.no_new_privileges = process.no_new_privileges() == Some(true);
        if let Some(capabilities) = process.capabilities() {
            privileges.bounding = bits(capabilities.bounding().as_ref())?;
            privileges.ambient = bits(capabilities.ambient().as_ref())?;
            privileges.sets = CapabilitySets {
                effective: bits(capabilities.effective().as_ref())?,
                permitted: bits(capabilities.permitted().as_ref())?,
                inheritable: bits(capabilities.inheritable().as_ref())?,
            };
        }
        Ok(privileges)
    }

    /// `filter_follows` says that a seccomp filter is still to be loaded, just before an exec.
    pub(crate) fn assume(&self, filter_follows: bool) -> Result<()> {
        self.narrow_bounding_set().context("narrowing the capability bounding set")?;
        let (uid, gid) = (self.user.uid(), self.user.gid());
        self.change_user().with_context(|| format!("becoming user {uid} and group {gid}"))?;

        let mut sets = self.sets;
        if filter_follows && !self.no_new_privileges {
            // Loading a filter takes one or the other. The exec works out the capabilities afresh, within the bounding
            // set, so the program does not get this one. In return no profile need allow the calls made here.
            sets.permitted |= CapabilitySet::SYS_ADMIN;
            sets.effective |= CapabilitySet::SYS_ADMIN;
        }
        thread::set_capabilities(None, sets).context("setting the capabilities (does minke hold them all?)")?;
        thread::clear_ambient_capability_set()?;
        for capability in self.ambient {
            thread::configure_capability_in_ambient_set(capability, true).context("raising an ambient capability")?;
        }
        if self.no_new_privileges {
            thread::set_no_new_privs(true)?;
        }
        Ok(())
    }

    /// Goes by number until the kernel knows no more, so a capability newer than this code is dropped too.
    fn narrow_bounding_set(&self) -> rustix::io::Result<()> {
        let all = (0..u64::BITS).map(|number| CapabilitySet::from_bits_retain(1 << number));
        for capability in all.filter(|capability| !self.bounding.contains(*capability)) {
            match thread::remove_capability_from_bounding_set(capability) {
                Err(Errno::INVAL) => break,
                result => result?,
            }
        }
        Ok(())
    }

    fn change_user(&self) -> Result<()> {
        let (uid, gid) = (self.user.uid(), self.user.gid());
        let groups = self.user.additional_gids().as_deref().unwrap_or_default();
        // To the kernel this value means "no change", which would leave the process root.
        ensure!(![uid, gid].contains(&u32::MAX), "that id is reserved");
        thread::set_keep_capabilities(true)?;
        thread::set_thread_groups(&groups.iter().copied().map(Gid::from_raw_unchecked).collect::<Vec<_>>())?;
        let (uid, gid) = (Uid::from_raw(uid), Gid::from_raw(gid));
        thread::set_thread_res_gid(gid, gid, gid)?;
        Ok(thread::set_thread_res_uid(uid, uid, uid)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_capability_that_the_kernel_names_has_the_same_bit_by_its_oci_name() {
        for (name, bit) in CapabilitySet::all().iter_names() {
            assert_eq!(capability_bit(name.parse().unwrap()), Some(bit), "{name}");
        }
    }
}
