# shellcheck shell=bash
# Sourced after setup.sh: installs upstream's programs in ~/.cache/minke, and tells the tests where they are.

kubernetes=1.34.3
tools=${XDG_CACHE_HOME:-$HOME/.cache}/minke/kubernetes-$kubernetes

mkdir -p "${tools%/*}"
(
    flock 8
    # Debian's crun is too old for a machine with both versions of cgroups.
    if [[ ! -e $tools/complete ]]; then
        has micromamba || die "micromamba was not found; it installs Kubernetes from conda-forge: https://mamba.readthedocs.io"
        say "installing Kubernetes $kubernetes in $tools"
        rm -rf "$tools"
        micromamba create -qy -p "$tools" --override-channels -c conda-forge \
            kubernetes-{server,node,client}="$kubernetes" crun
        touch "$tools/complete"
    fi
    PATH=$tools/bin:$PATH
    has etcd || unpack_programs etcd-server /usr/bin "$tools/bin"
) 8>"$tools.lock"

# The PATH is changed only for the tests, or cargo would build again whatever looks at it.
export MINKE_TEST_TOOLS=$tools/bin
