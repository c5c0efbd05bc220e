# shellcheck shell=bash
# Sourced by every script: finds the checkout and cargo, and installs missing tools.

set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)

say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }
die() { say "$@" && exit 1; }
has() { command -v "$1" >/dev/null; }

# Started with sudo in a user's checkout: go back to that user, or the build would leave root's files there.
if ((EUID == 0)) && [[ ${SUDO_UID:-0} != 0 && $(stat -c %u "$root") == "$SUDO_UID" ]]; then
    exec sudo --user "#$SUDO_UID" --set-home --preserve-env -- "$(realpath "$0")" "$@"
fi

PATH=$PATH:${CARGO_HOME:-${HOME:-~}/.cargo}/bin:/usr/local/bin:/usr/sbin:/sbin
CARGO=${CARGO:-cargo}
has "$CARGO" || die "cargo was not found; install Rust with rustup: https://rustup.rs"
has "${CC:-cc}" || die "no C compiler was found; install gcc or clang (on Debian or Ubuntu: build-essential)"
((EUID == 0)) || has sudo || die "sudo was not found; install it, or run this as root"

# Runs a cargo subcommand on this workspace, from any directory.
workspace() { "$CARGO" "$1" --manifest-path "$root/Cargo.toml" --locked "${@:2}"; }

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Runs a command that needs apt's package lists, and updates those only if it fails.
with_package_lists() { "$@" || { as_root apt-get update -q && "$@"; }; }

# Prints the path of a busybox that works in a root with no C library.
static_busybox() {
    local path
    while read -r path; do
        [[ $(ldd "$path" 2>&1) == *.so* ]] || { echo "$path" && return; }
    done < <(type -aP busybox)
    return 1
}

# Installs whichever of the PROGRAM:PACKAGE pairs are missing. Without apt, it names them.
need() {
    local pair missing=()
    for pair; do
        case $pair in
        busybox:*) static_busybox >/dev/null ;;
        *) has "${pair%:*}" ;;
        esac || missing+=("$pair")
    done
    ((${#missing[@]})) || return 0
    has apt-get || die "install these programs, then try again (program:Debian's package): ${missing[*]}"
    say "installing ${missing[*]#*:}"
    with_package_lists as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qy --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]#*:}"
}

# Downloads a Debian package into an empty directory, as package.deb, without installing it.
download_package() (
    cd "$2"
    with_package_lists apt-get download -q "$1"
    mv -- *.deb package.deb
)

# Debian's package would start a registry that listens on every address, so only its program is installed.
need_registry() (
    ! has docker-registry || return 0
    has apt-get || die "install the OCI Distribution registry as docker-registry, then try again"
    say "installing /usr/local/bin/docker-registry"
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    download_package docker-registry "$scratch"
    dpkg-deb --extract "$scratch/package.deb" "$scratch/files"
    as_root install -D "$scratch/files/usr/bin/docker-registry" /usr/local/bin/docker-registry
)

need_test_tools() {
    need nft:nftables ip:iproute2 unshare:util-linux busybox:busybox-static crun:crun ps:procps
    need_registry
}
