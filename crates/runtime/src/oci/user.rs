//! Who a container runs as, by the pod's wishes, the image's, and the image's own accounts.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use minke_cri::{ContainerUser, LinuxContainerSecurityContext, LinuxContainerUser, SupplementalGroupsPolicy};
use minke_images::MergedView;
use minke_keeper::protocol::Users;
use oci_spec::runtime::{User, UserBuilder};

use crate::error::invalid;

const MAX_ACCOUNT_FILE_BYTES: u64 = 10 << 20;

#[derive(Debug)]
pub(super) struct Identity {
    uid: u32,
    gid: u32,
    /// The primary group too, so that a setgid program cannot be used to shed it.
    groups: BTreeSet<u32>,
    pub(super) home: String,
}

/// An image's /etc/passwd and /etc/group. Lines that make no sense are passed over, as the C library does.
pub(super) struct Accounts {
    passwd: String,
    group: String,
}

struct Account<'a> {
    name: &'a str,
    uid: u32,
    gid: u32,
    home: &'a str,
}

struct Group<'a> {
    name: &'a str,
    gid: u32,
    members: &'a str,
}

impl Accounts {
    pub(super) fn read(image: &MergedView) -> Result<Self> {
        let read = |path: &str| -> Result<String> {
            let bytes =
                image.read(path, MAX_ACCOUNT_FILE_BYTES).with_context(|| format!("reading the image's {path}"))?;
            Ok(String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned())
        };
        Ok(Self { passwd: read("/etc/passwd")?, group: read("/etc/group")? })
    }

    fn users(&self) -> impl Iterator<Item = Account<'_>> {
        self.passwd.lines().filter_map(|line| {
            let mut fields = line.trim().split(':');
            let (name, uid, gid) = (fields.next()?, fields.nth(1)?.parse().ok()?, fields.next()?.parse().ok()?);
            Some(Account { name, uid, gid, home: fields.nth(1).unwrap_or_default() })
        })
    }

    fn groups(&self) -> impl Iterator<Item = Group<'_>> {
        self.group.lines().filter_map(|line| {
            let mut fields = line.trim().split(':');
            Some(Group {
                name: fields.next()?,
                gid: fields.nth(1)?.parse().ok()?,
                members: fields.next().unwrap_or_default(),
            })
        })
    }

    fn uid_of(&self, user: &str) -> Result<u32> {
        let named = || self.users().find(|account| account.name == user).map(|account| account.uid);
        match user.parse() {
            Ok(number) => id(number),
            Err(_) if user.is_empty() => Ok(0),
            Err(_) => named().ok_or_else(|| invalid(format!("the image's /etc/passwd has no user {user:?}"))),
        }
    }

    fn gid_of(&self, group: &str) -> Result<u32> {
        let named = || self.groups().find(|known| known.name == group).map(|known| known.gid);
        match group.parse() {
            Ok(number) => id(number),
            Err(_) => named().ok_or_else(|| invalid(format!("the image's /etc/group has no group {group:?}"))),
        }
    }
}

/// A number too large for an id is refused, never cut short: that could make it 0.
fn id(number: i64) -> Result<u32> {
    let id = i32::try_from(number).ok().and_then(|number| u32::try_from(number).ok());
    id.ok_or_else(|| invalid(format!("{number} is not a user or group id")))
}

impl Identity {
    /// `image_user` is `user` or `user:group`.
    pub(super) fn resolve(
        security: &LinuxContainerSecurityContext,
        image_user: &str,
        accounts: &Accounts,
    ) -> Result<Self> {
        let (image_user, image_group) = image_user.split_once(':').unwrap_or((image_user, ""));
        let user = match &security.run_as_user {
            _ if !security.run_as_username.is_empty() => security.run_as_username.clone(),
            Some(uid) => uid.value.to_string(),
            None => image_user.to_owned(),
        };
        let uid = accounts.uid_of(&user)?;
        let by_name = accounts.users().find(|account| account.name == user && account.uid == uid);
        let account = by_name.or_else(|| accounts.users().find(|account| account.uid == uid));
        let gid = match &security.run_as_group {
            Some(gid) => id(gid.value)?,
            None if user == image_user && !image_group.is_empty() => accounts.gid_of(image_group)?,
            None => account.as_ref().map_or(0, |account| account.gid),
        };

        let mut groups = security.supplemental_groups.iter().copied().map(id).collect::<Result<BTreeSet<_>>>()?;
        groups.insert(gid);
        if let (Some(account), SupplementalGroupsPolicy::Merge) = (&account, security.supplemental_groups_policy()) {
            let joined =
                accounts.groups().filter(|group| group.members.split(',').any(|member| member == account.name));
            groups.extend(joined.map(|group| group.gid));
        }
        let home = account.map(|account| account.home).filter(|home| !home.is_empty()).unwrap_or("/");
        Ok(Self { uid, gid, groups, home: home.to_owned() })
    }

    pub(super) fn check_within(&self, users: &Users) -> Result<()> {
        let mut ids = self.groups.iter().map(|gid| ("group", *gid, users.gids)).chain([("user", self.uid, users.uids)]);
        ids.try_for_each(|(kind, id, range)| match range.on_host(id) {
            Some(_) => Ok(()),
            None => Err(invalid(format!("the pod's user namespace has no {kind} {id}: it has {} ids", range.length))),
        })
    }

    pub(super) fn to_oci(&self) -> Result<User> {
        let groups: Vec<u32> = self.groups.iter().copied().collect();
        Ok(UserBuilder::default().uid(self.uid).gid(self.gid).additional_gids(groups).build()?)
    }

    pub(super) fn to_cri(&self) -> ContainerUser {
        let supplemental_groups = self.groups.iter().copied().map(i64::from).collect();
        ContainerUser {
            linux: Some(LinuxContainerUser { uid: self.uid.into(), gid: self.gid.into(), supplemental_groups }),
        }
    }
}

#[cfg(test)]
mod tests {
    use minke_cri::Int64Value;

    use super::*;

    fn check(image_user: &str, change: impl FnOnce(&mut LinuxContainerSecurityContext)) -> String {
        let accounts = Accounts {
            passwd: "root:x:0:0:root:/root:/bin/sh\nnonsense\napp:x:1000:1001::/home/app:/bin/sh\n".into(),
            group: "root:x:0:\nextra:x:2000:other,app\nstaff:x:50:apple\n".into(),
        };
        let mut security = LinuxContainerSecurityContext::default();
        change(&mut security);
        match Identity::resolve(&security, image_user, &accounts) {
            Ok(Identity { uid, gid, groups, home }) => format!("{uid}:{gid} {groups:?} {home}"),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn the_images_user_is_looked_up_in_its_accounts() {
        assert_eq!(check("", |_| {}), "0:0 {0} /root");
        assert_eq!(check("app", |_| {}), "1000:1001 {1001, 2000} /home/app");
        assert_eq!(check("1000:staff", |_| {}), "1000:50 {50, 2000} /home/app");
        assert_eq!(check("7", |_| {}), "7:0 {0} /");
    }

    #[test]
    fn the_pod_overrides_the_image() {
        assert_eq!(check("app:staff", |pod| pod.run_as_user = Some(Int64Value { value: 7 })), "7:0 {0} /");
        assert_eq!(check("app", |pod| pod.run_as_group = Some(Int64Value { value: 9 })), "1000:9 {9, 2000} /home/app");
    }

    #[test]
    fn a_strict_policy_leaves_out_the_images_groups() {
        let strict = |pod: &mut LinuxContainerSecurityContext| {
            pod.set_supplemental_groups_policy(SupplementalGroupsPolicy::Strict);
            pod.supplemental_groups = vec![4000];
        };
        assert_eq!(check("app", strict), "1000:1001 {1001, 4000} /home/app");
    }

    #[test]
    fn an_unknown_name_or_an_oversized_number_never_becomes_root() {
        assert_eq!(check("ghost", |_| {}), "the image's /etc/passwd has no user \"ghost\"");
        assert_eq!(check("app:ghosts", |_| {}), "the image's /etc/group has no group \"ghosts\"");
        assert_eq!(check("4294967296", |_| {}), "4294967296 is not a user or group id");
    }
}
