//! The directories, files and mounts behind a pod's volumes. Every call blocks.
//!
//! A container can write to its volumes, so a path inside one is never trusted: it is resolved by the kernel, beneath
//! a descriptor.
//!
//! | Module | Has |
//! |---|---|
//! | `directory`, `files` | a volume's own directory, and files in it that change all at once |
//! | `host_path`, `provisioned` | the host's folders: those that a pod names, and those made for claims |
//! | `binding`, `sub_path`, `device` | mounts of a directory, of a part of a volume, and of a block device |
//! | `mount_point`, `sharing` | unmounting without a wait for a server; mounts that pass to containers |
//! | `ownership` | `fsGroup` |
//! | `removal` | removing a tree, and nothing of the host with it |

mod binding;
mod device;
mod directory;
mod files;
mod host_path;
mod mount_point;
mod ownership;
mod provisioned;
mod removal;
mod sharing;
mod sub_path;

use std::io;
use std::path::Path;

pub use binding::bind_directory;
pub use device::{bind_device, is_block_device, loop_devices_on};
pub use directory::{Medium, make_directory};
pub use files::{File, Files, write_files};
pub use host_path::check_host_path;
pub use mount_point::{Unmounting, detach_all_below, is_mount, remove_mount_point};
pub use ownership::{GroupChange, give_if_unused, give_to_group};
pub use provisioned::{provision, remove_provisioned};
pub use removal::remove_tree;
pub use sharing::share_mounts;
pub use sub_path::bind_sub_path;

/// Adds the step and its path to an error, and keeps its kind.
fn failed<E: Into<io::Error>>(step: &str, path: &Path) -> impl FnOnce(E) -> io::Error {
    move |error| {
        let error = error.into();
        io::Error::new(error.kind(), format!("cannot {step} {}: {error}", path.display()))
    }
}
