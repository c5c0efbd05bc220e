# shellcheck shell=bash disable=SC2154 # It shares variables with setup.sh and guest.sh.
# Sourced after guest.sh: a guest that is a whole Debian machine, with systemd as process 1, D-Bus and logind.
#
# Its root is a disk of its own, made once by mmdebstrap. It sees the checkout and the target directory read-only, and
# $scratch/exchange as /exchange. Its one link, eth0, leads nowhere.
#
#   GUEST_PACKAGES   further Debian packages for its disk, with commas between them
#   GUEST_CPUS       by default 1

need mmdebstrap:mmdebstrap debugfs:e2fsprogs unshare:util-linux strip:binutils

packages=systemd,systemd-sysv,dbus,kmod,procps,iproute2,nftables,iptables,curl,jq,busybox-static,e2fsprogs,apparmor
packages+=,containerd,runc,crun,containernetworking-plugins,nfs-common,nfs-kernel-server${GUEST_PACKAGES:+,$GUEST_PACKAGES}

# Of this machine's release if it is Debian, so that programs built here find their C library.
make_root() {
    # shellcheck source=/dev/null
    suite=$(source /etc/os-release && [[ $ID == debian ]] && echo "${VERSION_CODENAME:-}") || true
    suite=${suite:-stable}
    image=$downloads/$suite-$(md5sum <<<"$packages" | cut -c 1-8).ext4
    flock 8
    [[ ! -e $image ]] || return 0
    say "making a disk of Debian $suite in $image"
    # The mounts that installing needs go with the namespace.
    as_root unshare --mount mmdebstrap --quiet --variant=essential --include="$packages" \
        --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
        --dpkgopt='path-exclude=/usr/share/man/*' "$suite" "$scratch/root" http://deb.debian.org/debian
    # Only what a script asks for runs: emulation makes each service cost seconds.
    as_root rm -rf "$scratch/root/etc/systemd/system/"*.wants "$scratch/root/etc/"{hostname,resolv.conf}
    truncate --size 8G "$image.new"
    as_root mkfs.ext4 -q -F -E lazy_itable_init=0 -d "$scratch/root" "$image.new"
    as_root rm -rf --one-file-system "$scratch/root"
    mv "$image.new" "$image"
} 8>"$downloads/lock"

# start_guest [KERNEL ARGUMENT]...
# Boots from $scratch/disk, which is a new one unless it is there, and returns once the guest takes commands.
start_guest() {
    mkdir -p "$scratch/exchange"
    unpack_kernel
    choose_machine
    [[ -e $scratch/disk ]] || { make_root && cp --sparse=always "$image" "$scratch/disk"; }
    rm -rf "$scratch/initramfs" "$scratch/jobs".{in,out}
    fill_initramfs guest-systemd-init
    cp "$root/scripts/lib/guest-agent" "$boot/agent"
    echo "$kernel" >"$boot/kernel"
    pack_initramfs
    mkfifo "$scratch/jobs".{in,out}
    say "starting Linux $release and systemd with $ACCEL"
    local escaped=${scratch//,/,,} arguments="console=$console loglevel=3 panic=-1 no_timer_check mitigations=off"
    arguments+=" cgroup_no_v1=all,named systemd.default_timeout_start_sec=$((90 * slowdown)) $*"
    timeout --kill-after 10 "${TIME_LIMIT:-2h}" \
        "$qemu" -accel "$ACCEL" "${machine[@]}" -smp "${GUEST_CPUS:-1}" -m 2G "${shares[@]}" -pidfile "$scratch/pid" \
        -serial "file:$scratch/console" -drive "file=$escaped/disk,format=raw,if=virtio,cache=unsafe" \
        -virtfs "local,path=$escaped/exchange,mount_tag=exchange,security_model=none" \
        -device virtio-serial -chardev "pipe,id=jobs,path=$escaped/jobs" -device virtserialport,chardev=jobs \
        -initrd "$scratch/initramfs.cpio" -append "$arguments" </dev/null &>"$scratch/qemu.log" &
    local starter=$!
    until [[ -e $scratch/exchange/ready ]]; do
        kill -0 "$starter" 2>/dev/null || die "the guest did not boot: $(tail "$scratch/qemu.log" "$scratch/console")"
        sleep 0.2
    done
    rm "$scratch/exchange/ready"
}

guest_runs() { [[ -s $scratch/pid ]] && grep -qsF "$scratch/pid" "/proc/$(<"$scratch/pid")/cmdline"; }

# Runs the bash script on standard input in the guest, with its output and its status. Several may run at once.
in_guest() {
    guest_runs || die "the guest is not running"
    local job status
    job=$(mktemp -d "$scratch/exchange/job.XXXXXX")
    { echo "slowdown=${slowdown:-10}" && cat; } >"$job/script"
    : >"$job/output"
    echo "${job##*/}" >"$scratch/jobs.in"
    while [[ ! -s $job/status ]] && guest_runs; do sleep 0.1; done &
    tail --lines +1 --follow --sleep-interval 0.1 --pid $! "$job/output"
    status=$(cat "$job/status" 2>/dev/null) || { say "the guest stopped before the script ended" && status=125; }
    rm -rf "$job"
    return "$status"
}

# put_in_guest FILE PATH
# A program is stripped on the way. One that runs there already is replaced, as a package would replace it.
put_in_guest() {
    strip -o "$scratch/exchange/put" "$1" 2>/dev/null || cp "$1" "$scratch/exchange/put"
    printf 'install -D /exchange/put %q.new && mv %q.new %q' "$2" "$2" "$2" | in_guest
    rm "$scratch/exchange/put"
}

# Prints a file of a guest that has stopped.
read_disk() { debugfs -R "cat $1" "$scratch/disk" 2>/dev/null; }

# shut_guest_down poweroff|reboot LAST_WORDS_OF_THE_KERNEL
# QEMU ends in either case.
shut_guest_down() {
    local left=$((60 * slowdown))
    # The script may be ended before it can give a status.
    in_guest <<<"systemctl $1" 2>/dev/null || true
    while guest_runs; do
        ((left-- > 0)) || die "FAILED: the machine did not $1: $(tail "$scratch/console")"
        sleep 1
    done
    grep -q "reboot: $2" "$scratch/console" || die "FAILED: the machine crashed: $(tail "$scratch/console")"
}

# As pulling its plug would.
kill_guest() {
    ! guest_runs || kill -KILL "$(<"$scratch/pid")"
    while guest_runs; do sleep 0.1; done
}
