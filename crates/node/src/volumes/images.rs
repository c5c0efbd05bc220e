//! Image volumes. The lifecycle has their images pulled, and the runtime mounts them.

use std::path::PathBuf;

use k8s_openapi::api::core::v1::ImageVolumeSource;
use minke_cri::{ImageSpec, Mount, VersionResponse};

use super::mounts::plain_mount;
use crate::context::PodContext;

/// Major and minor.
type Version = (u32, u32);

/// CRI has no way to ask, and a runtime that does not know a field passes over it. So these are known by name, with
/// the versions that brought image volumes and their subPaths.
const SINCE: [(&str, Option<[Version; 2]>); 3] =
    [("containerd", Some([(2, 1), (2, 2)])), ("cri-o", Some([(1, 31), (1, 33)])), ("docker", None)];

pub(super) async fn mount(
    context: &PodContext,
    source: &ImageVolumeSource,
    sub_path: Option<PathBuf>,
    container_path: &str,
) -> Result<Mount, String> {
    let (node, name) = (&context.node, source.reference.clone().unwrap_or_default());
    check_runtime(&node.ask(node.runtime.version()).await.map_err(|error| error.message)?, sub_path.is_some())?;
    let mut image = ImageSpec { image: name.clone(), user_specified_image: name.clone() };
    let found = node.ask(node.runtime.image_status(&image)).await.map_err(|error| error.message)?;
    image.image = found.ok_or_else(|| format!("image {name} is no longer on the node"))?.id;
    Ok(Mount {
        image: Some(image),
        image_sub_path: sub_path.unwrap_or_default().to_string_lossy().into(),
        readonly: true,
        ..plain_mount("".as_ref(), container_path)
    })
}

fn check_runtime(runtime: &VersionResponse, has_sub_path: bool) -> Result<(), String> {
    let (name, version) = (&runtime.runtime_name, &runtime.runtime_version);
    let Some((_, since)) = SINCE.iter().find(|(known, _)| known == name) else { return Ok(()) };
    let lacks = format!("{name} {version} has no {}image volumes", if has_sub_path { "subPath in " } else { "" });
    let Some((major, minor)) = since.map(|since| since[usize::from(has_sub_path)]) else { return Err(lacks) };
    let mut numbers = version.trim_start_matches('v').split(|c: char| !c.is_ascii_digit()).map(|it| it.parse().ok());
    match numbers.next().flatten().zip(numbers.next().flatten()) {
        Some(found) if found < (major, minor) => Err(format!("{lacks}: it takes version {major}.{minor}")),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runtime_that_would_mount_nothing_or_too_much_is_refused() {
        for (name, version, can) in [
            ("containerd", "1.6.20~ds1", [false, false]),
            ("containerd", "v2.0.5", [false, false]),
            ("containerd", "v2.1.4", [true, false]),
            ("containerd", "v2.10.0-rc.1", [true, true]),
            ("cri-o", "1.32.1", [true, false]),
            ("docker", "28.1.1", [false, false]),
            ("minke", "0.1.0", [true, true]),
        ] {
            let runtime =
                VersionResponse { runtime_name: name.into(), runtime_version: version.into(), ..Default::default() };
            assert_eq!(
                [false, true].map(|sub_path| check_runtime(&runtime, sub_path).is_ok()),
                can,
                "{name} {version}"
            );
        }
    }
}
