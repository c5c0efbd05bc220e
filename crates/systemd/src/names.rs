//! The names of slices. Each spells out its ancestors', with dashes between: `a-b.slice` is in `a.slice`.

use crate::{Error, Result};

const SLICE: &str = ".slice";
pub(crate) const ROOT_SLICE: &str = "-.slice";

/// The slice that the kubelet makes for `name` in the slice `parent`, which is empty for the root.
pub(crate) fn child_slice(parent: &str, name: &str) -> String {
    let name = name.replace('-', "_");
    match parent.strip_suffix(SLICE) {
        Some(ancestors) => format!("{ancestors}-{name}{SLICE}"),
        None => format!("{name}{SLICE}"),
    }
}

/// The `name` that [`child_slice`] was given, if that had no underscore.
pub(crate) fn last_name(slice: &str) -> Option<String> {
    Some(slice.strip_suffix(SLICE)?.rsplit('-').next()?.replace('_', "-"))
}

/// The cgroup of a slice, which is given by its name or by any path that ends in that. `None` for what is no slice.
pub fn slice_path(given: &str) -> Result<Option<String>> {
    let unit = given.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    let Some(names) = unit.strip_suffix(SLICE) else { return Ok(None) };
    if unit == ROOT_SLICE {
        return Ok(Some("/".into()));
    }
    // The bound is systemd's, and keeps the path short too.
    if unit.len() > 255 || names.split('-').any(str::is_empty) {
        return Err(Error::NotASlice(unit.into()));
    }
    let ends = names.match_indices('-').map(|(at, _)| at).chain([names.len()]);
    Ok(Some(ends.map(|end| format!("/{}{SLICE}", &names[..end])).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slice_is_found_by_its_name_alone() {
        let path = |given| slice_path(given).map_err(drop);
        assert_eq!(path("a-b_c-d.slice"), Ok(Some("/a.slice/a-b_c.slice/a-b_c-d.slice".into())));
        assert_eq!(path("/elsewhere/a-b.slice/"), Ok(Some("/a.slice/a-b.slice".into())));
        assert_eq!(path("-.slice"), Ok(Some("/".into())));
        assert_eq!(["", "/kubepods/pod1", "/a.slice/b"].map(path), [Ok(None), Ok(None), Ok(None)]);
        assert_eq!([".slice", "a--b.slice", "-a.slice", "a-.slice"].map(path), [Err(()), Err(()), Err(()), Err(())]);
    }

    #[test]
    fn any_names_are_found_again_in_their_slices() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..500 {
            let (mut slice, mut path) = (String::new(), String::new());
            for _ in 0..random.usize(1..5) {
                let name: String =
                    (0..random.usize(1..9)).filter_map(|_| random.choice(['a', 'é', '-', '.'])).collect();
                slice = child_slice(&slice, &name);
                path = format!("{path}/{slice}");
                assert_eq!(last_name(&slice), Some(name));
                assert_eq!(slice_path(&slice).unwrap().as_ref(), Some(&path));
            }
        }
    }
}
