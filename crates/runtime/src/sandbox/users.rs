//! A pod's user namespace, as CRI describes it.

use anyhow::Result;
use minke_cri::{IdMapping, NamespaceMode, NamespaceOption};
use minke_keeper::protocol::{IdRange, Users};

use crate::error::invalid;

/// Whether the kernel was built with them. What else they need shows only in the attempt, as it depends on filesystems.
pub(crate) fn kernel_has_user_namespaces() -> bool {
    std::path::Path::new("/proc/self/ns/user").exists()
}

/// `None` is the host's.
pub(crate) fn users(namespaces: &NamespaceOption) -> Result<Option<Users>> {
    let Some(asked) = &namespaces.userns_options else { return Ok(None) };
    match (NamespaceMode::try_from(asked.mode), mapped(&asked.uids, &asked.gids)?) {
        (Ok(NamespaceMode::Node), None) => Ok(None),
        (Ok(NamespaceMode::Pod), Some(users)) => Ok(Some(users)),
        _ => Err(invalid("user namespaces are the node's, with no id mappings, or the pod's, with them")),
    }
}

/// `None` if there are no mappings.
pub(crate) fn mapped(uids: &[IdMapping], gids: &[IdMapping]) -> Result<Option<Users>> {
    let range = |mappings: &[IdMapping]| match *mappings {
        [IdMapping { container_id: 0, host_id: first, length: length @ 1.. }]
            if first.checked_add(length).is_some() =>
        {
            Ok(IdRange { first, length })
        }
        _ => Err(invalid("id mappings must be one range of users and one of groups, each from the container's 0")),
    };
    if uids.is_empty() && gids.is_empty() {
        return Ok(None);
    }
    Ok(Some(Users { uids: range(uids)?, gids: range(gids)? }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mapping_is_one_range_from_root_that_the_host_has() {
        let range = |container_id, host_id, length| IdMapping { container_id, host_id, length };
        let good = [range(0, 65536, 10)];
        assert_eq!(mapped(&good, &good).unwrap().unwrap().gids, IdRange { first: 65536, length: 10 });
        let two = vec![range(0, 9, 1), range(1, 20, 1)];
        for bad in [vec![], two, vec![range(1, 9, 1)], vec![range(0, 9, 0)], vec![range(0, u32::MAX, 1)]] {
            assert!(mapped(&good, &bad).is_err() && mapped(&bad, &good).is_err(), "{bad:?}");
        }
    }
}
