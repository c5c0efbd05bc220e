# shellcheck shell=bash
# Sourced after setup.sh: installs Helm and makes images of Debian's packages, in ~/.cache/minke, for the trials of
# real applications.

helm=4.2.0
applications=${XDG_CACHE_HOME:-$HOME/.cache}/minke/applications-1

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

# make_image NAME PACKAGE...
# Writes NAME.tar, which holds NAME:debian in the form that `docker save` gives.
make_image() (
    [[ ! -e $applications/$1.tar ]] || return 0
    has apt-get || die "the images of the trials are made of Debian's packages, which needs apt"
    say "making the image $1:debian"
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    cd "$scratch" || exit
    unpack_root "$scratch/files" "${@:2}"
    find files/usr/lib -path '*/postgresql/*/bin/*' -type f -exec ln -sfr -t files/usr/bin {} +
    [[ ! -e files/usr/bin/python3 ]] || files/usr/bin/python3 -m compileall -q -s files -p / files/usr/lib >/dev/null || true
    tar -c -f layer.tar -C files --owner 0 --group 0 .
    printf '{"os":"linux","architecture":"%s","config":{"Env":["PATH=/bin:/sbin"]},"rootfs":{"type":"layers","diff_ids":["sha256:%s"]}}' \
        "$(dpkg --print-architecture)" "$(sha256sum <layer.tar | cut -d ' ' -f 1)" >config.json
    printf '[{"Config":"config.json","RepoTags":["%s:debian"],"Layers":["layer.tar"]}]' "$1" >manifest.json
    tar -c -f "$applications/$1.new" manifest.json config.json layer.tar
    mv "$applications/$1.new" "$applications/$1.tar"
)

need xfs_io:xfsprogs mkfs.ext4:e2fsprogs openssl:openssl
mkdir -p "$applications"
(
    flock 8
    if [[ ! -e $applications/helm/complete ]]; then
        has micromamba || die "micromamba was not found; it installs Helm from conda-forge: https://mamba.readthedocs.io"
        say "installing Helm $helm in $applications"
        rm -rf "$applications/helm"
        micromamba create -qy -p "$applications/helm" --override-channels -c conda-forge kubernetes-helm="$helm"
        touch "$applications/helm/complete"
    fi
    make_image nginx nginx libnginx-mod-stream
    make_image postgres postgresql
    make_image python python3-kubernetes
) 8>"$applications.lock"

export MINKE_TEST_APPLICATIONS=$applications
