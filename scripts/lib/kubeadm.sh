# shellcheck shell=bash
# shellcheck disable=SC2154 # upstream.sh sets $kubernetes and $tools
# Sourced after upstream.sh: makes the images of a kubeadm cluster in ~/.cache/minke, under the names that kubeadm uses.

# shellcheck source=scripts/lib/images.sh
source "$(dirname "${BASH_SOURCE[0]}")/images.sh"

# The newest that conda-forge has.
etcd=3.4.16
images=${XDG_CACHE_HOME:-$HOME/.cache}/minke/kubeadm-$kubernetes-1

make_images() (
    has apt-get || die "some of the images are made of Debian's packages, which needs apt"
    say "making the images of Kubernetes $kubernetes in $images"
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    cd "$scratch" || exit
    micromamba create -qy -p "$scratch/conda" --override-channels -c conda-forge etcd="$etcd"
    unpack_root "$scratch/base" libc6
    for program in "$tools"/bin/kube-{apiserver,controller-manager,scheduler} conda/bin/etcd; do
        name=${program##*/} tag=v$kubernetes
        [[ $name != etcd ]] || tag=$etcd
        install -t base/bin "$program"
        pack_image base "registry.k8s.io/$name:$tag" "$images/$name.tar"
        rm "base/bin/$name"
    done

    unpack_root "$scratch/proxy" iptables
    for name in ip{,6}tables{,-save,-restore}; do ln -s xtables-nft-multi "proxy/sbin/$name"; done
    install -D -t proxy/usr/local/bin "$tools/bin/kube-proxy"
    pack_image proxy "registry.k8s.io/kube-proxy:v$kubernetes" "$images/kube-proxy.tar"

    unpack_root "$scratch/cni" curl jq
    install -D -t cni/plugins /usr/lib/cni/{ptp,host-local,loopback,portmap}
    pack_image cni example.test/cni:1 "$images/cni.tar"

    install -D "$(static_busybox)" busybox/bin/busybox
    for applet in $(busybox/bin/busybox --list); do [[ -e busybox/bin/$applet ]] || ln -s busybox "busybox/bin/$applet"; done
    pack_image busybox example.test/busybox:1 "$images/busybox.tar"
    pack_image busybox registry.k8s.io/pause:3.10.1 "$images/pause.tar" '["sleep","inf"]'
    touch "$images/complete"
)

mkdir -p "$images"
(
    flock 8
    [[ -e $images/complete ]] || make_images
) 8>"$images.lock"

export MINKE_TEST_KUBEADM_IMAGES=$images
