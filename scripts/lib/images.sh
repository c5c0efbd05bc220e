# shellcheck shell=bash
# Sourced after setup.sh: makes images with no registry and no builder.

# unpack_root DIRECTORY PACKAGE...
# The packages and all that they depend on. None of their scripts is run.
unpack_root() {
    local files=$1 debs=$1.debs part deb applet
    mkdir -p "$debs/partial"
    with_package_lists apt-get install -qqy --download-only --no-install-recommends -o Debug::NoLocking=1 \
        -o APT::Sandbox::User=root -o Dir::State::status=/dev/null -o Dir::Cache="$debs" -o Dir::Cache::archives=. \
        busybox-static "${@:2}"
    for part in bin sbin lib lib64; do
        mkdir -p "$files/usr/$part"
        ln -s "usr/$part" "$files/$part"
    done
    for deb in "$debs"/*.deb; do
        # Documents, and PostgreSQL's just-in-time compiler, would be most of an image.
        [[ ${deb##*/} =~ ^(libllvm|libz3|libperl|perl|locales|libc-l10n) ]] || dpkg-deb --fsys-tarfile "$deb" |
            tar -x -C "$files" --keep-directory-symlink --exclude={./usr/share/{doc,man,locale},bitcode}
    done
    for applet in $("$files/bin/busybox" --list); do
        [[ -e $files/bin/$applet || -L $files/bin/$applet ]] || ln -s busybox "$files/bin/$applet"
    done
    install -d -m 1777 "$files/tmp"
    printf '%s\n' root:x:0:0::/root:/bin/sh app:x:999:999::/tmp:/bin/sh >"$files/etc/passwd"
    printf '%s\n' root:x:0: app:x:999: >"$files/etc/group"
}

# pack_image DIRECTORY REFERENCE ARCHIVE [ENTRYPOINT]
# Writes an image of the directory, in the form that `docker save` gives. The entrypoint is in JSON.
pack_image() (
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    tar -c -f "$scratch/layer.tar" -C "$1" --owner 0 --group 0 .
    cd "$scratch" || exit
    printf '{"os":"linux","architecture":"%s","config":{"Env":["PATH=/bin:/sbin"]%s},"rootfs":{"type":"layers","diff_ids":["sha256:%s"]}}' \
        "$(dpkg --print-architecture)" "${4:+,\"Entrypoint\":$4}" "$(sha256sum <layer.tar | cut -d ' ' -f 1)" >config.json
    printf '[{"Config":"config.json","RepoTags":["%s"],"Layers":["layer.tar"]}]' "$2" >manifest.json
    tar -c -f "$3.new" manifest.json config.json layer.tar
    mv "$3.new" "$3"
)
