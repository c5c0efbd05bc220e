# shellcheck shell=bash
# Sourced after setup.sh: installs Helm and makes images of Debian's packages, in ~/.cache/minke, for the trials of
# real applications.

helm=4.2.0
applications=${XDG_CACHE_HOME:-$HOME/.cache}/minke/applications-1

# shellcheck source=scripts/lib/images.sh
source "$(dirname "${BASH_SOURCE[0]}")/images.sh"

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
    pack_image files "$1:debian" "$applications/$1.tar"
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
