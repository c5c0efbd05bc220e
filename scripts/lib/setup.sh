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
require_sudo() { ((EUID == 0)) || has sudo || die "sudo was not found; install it, or run this as root"; }

# Runs a cargo subcommand on this workspace, from any directory.
workspace() { "$CARGO" "$1" --manifest-path "$root/Cargo.toml" --locked "${@:2}"; }

# Builds it, and prints its path, wherever cargo's settings put it. Standard input is left for the caller.
release_binary() {
    workspace build --release --package minke --bin minke --message-format json-render-diagnostics </dev/null |
        sed -n 's/.*"executable":"\([^"]*\)".*/\1/p'
}

as_root() {
    require_sudo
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

# Copies the programs in one directory of a Debian package, which would start a service if it were installed.
# Further arguments are a command to copy them with, such as as_root.
unpack_programs() (
    package=$1 from=$2 to=$3
    has apt-get || die "put the programs of Debian's $package in $to, then try again"
    say "unpacking $package into $to"
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    download_package "$package" "$scratch"
    dpkg-deb --extract "$scratch/package.deb" "$scratch/files"
    "${@:4}" install -D -t "$to" "$scratch/files$from"/*
)

# Puts it on the PATH, from conda-forge if it can: building it takes minutes.
install_cargo_deny() {
    local place=${XDG_CACHE_HOME:-$HOME/.cache}/minke/cargo-deny
    PATH=$PATH:$place/bin
    has cargo-deny || { has micromamba && micromamba create -qy -p "$place" --override-channels -c conda-forge cargo-deny; } ||
        "$CARGO" install --locked --root "$place" cargo-deny
}

need_test_tools() {
    need nft:nftables iptables:iptables ip:iproute2 unshare:util-linux busybox:busybox-static crun:crun runc:runc ps:procps
    need dbus-daemon:dbus-daemon curl:curl
    has docker-registry || unpack_programs docker-registry /usr/bin /usr/local/bin as_root
    has containerd || unpack_programs containerd /usr/bin /usr/local/bin as_root
    [[ -x /usr/lib/cni/bridge ]] || unpack_programs containernetworking-plugins /usr/lib/cni /usr/lib/cni as_root
}

# Tests become root with `sudo -n`, so sudo must remember the password for as long as this script runs.
keep_sudo() {
    ((EUID != 0)) || return 0
    require_sudo
    sudo -n true 2>/dev/null || sudo -v
    # Asked from another process, as the tests will ask: sudo may remember a password for one process only.
    sh -c 'sudo -n true || exit 1' ||
        die "the tests need sudo to remember your password; run this in a terminal, with a timestamp_timeout above 0"
    # The build may outlast sudo's memory.
    while sleep 30 && kill -0 $$; do sudo -n true || true; done &>/dev/null &
    refresher=$!
    trap 'kill "$refresher" 2>/dev/null || true' EXIT
}
