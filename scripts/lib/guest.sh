# shellcheck shell=bash disable=SC2154,SC2034 # It shares variables with setup.sh and with its callers.
# Sourced after setup.sh by the scripts that start a QEMU guest on Debian's kernel, with only cgroup v2.
#
# The guest has no network. It sees this machine's /usr, /etc, checkout and target directory, all read-only.
#
#   ACCEL        kvm or tcg; by default kvm, if it works
#   TIME_LIMIT   for one boot, as timeout(1) takes it; by default 2h
#   KERNEL_DEB   one of Debian's linux-image packages; by default apt downloads it, which works only on Debian

case $(uname -m) in
x86_64) qemu=qemu-system-x86_64:qemu-system-x86 board=q35 console=ttyS0 flavour=amd64 ;;
aarch64) qemu=qemu-system-aarch64:qemu-system-arm board=virt console=ttyAMA0 flavour=arm64 ;;
*) die "only x86-64 and arm64 machines are supported" ;;
esac
need "$qemu" jq:jq depmod:kmod mkfs.ext4:e2fsprogs dpkg-deb:dpkg cpio:cpio xz:xz-utils busybox:busybox-static
need flock:util-linux
qemu=${qemu%:*}

target=$(workspace metadata --no-deps --format-version 1 | jq -r .target_directory)
downloads=${XDG_CACHE_HOME:-$HOME/.cache}/minke/guest
mkdir -p "$target/guest" "$downloads"

# The guest sees $scratch too. Its disk is $scratch/disk, which the caller makes.
if [[ ${lasting_guest:-} ]]; then
    scratch=$target/guest/$lasting_guest
else
    scratch=$(mktemp -d "$target/guest/run.XXXXXX")
    trap 'rm -rf "$scratch"' EXIT
fi

# Sets ACCEL, and $slowdown, by which waits in the guest are to be multiplied.
prepare_guest() {
    unpack_kernel
    choose_machine
    fill_initramfs guest-init /usr /etc
}

# It is unpacked once, and never installed.
unpack_kernel() {
    kernel=$downloads/$(basename "${KERNEL_DEB:-kernel}" .deb)
    flock 8
    if [[ ! -d $kernel ]]; then
        if [[ -z ${KERNEL_DEB:-} ]]; then
            package=$(with_package_lists apt-cache show "linux-image-$flavour" |
                sed -n 's/^Depends:.*\(linux-image-[0-9][^ ,]*\).*/\1/p' | head -n 1) || true
            [[ $package ]] || die "apt does not offer Debian's kernel; download a linux-image package and set KERNEL_DEB"
            download_package "$package" "$scratch"
        fi
        # Releases differ on whether modules are in /lib or /usr/lib.
        mkdir -p "$scratch/kernel/usr/lib"
        ln -s usr/lib "$scratch/kernel/lib"
        dpkg-deb --fsys-tarfile "${KERNEL_DEB:-$scratch/package.deb}" |
            tar -x --keep-directory-symlink --no-same-owner -C "$scratch/kernel"
        depmod --basedir "$scratch/kernel" "$(ls "$scratch/kernel/lib/modules")"
        rm -rf "$kernel.new"
        mv -T "$scratch/kernel" "$kernel.new"
        mv -T "$kernel.new" "$kernel"
    fi
    release=$(ls "$kernel/lib/modules")
} 8>"$downloads/lock"

choose_machine() {
    machine=(-machine "$board" -cpu max -nodefaults -nic none -display none -no-reboot
        -kernel "$kernel/boot/vmlinuz-$release")
    if [[ -z ${ACCEL:-} ]]; then
        # In some virtual machines KVM opens, but its guests hang. A kernel that has no root soon stops, if it runs at all.
        ACCEL=kvm
        timeout --foreground --kill-after 5 10 "$qemu" -accel kvm "${machine[@]}" -m 512M \
            -append panic=-1 &>/dev/null || ACCEL=tcg
    fi
    slowdown=1
    [[ $ACCEL == kvm ]] || slowdown=10
    # Emulating wide vectors and five levels of page tables costs far more than it gains.
    [[ $ACCEL == kvm || $flavour != amd64 ]] || machine+=(-cpu Westmere)
}

# fill_initramfs INIT [DIRECTORY]...
# With busybox, the modules that mounting needs, and what to mount.
fill_initramfs() {
    boot=$scratch/initramfs
    mkdir -p "$boot/modules"
    cp "$(static_busybox)" "$boot/busybox"
    cp "$root/scripts/lib/$1" "$boot/init"
    count=100
    modprobe --dirname "$kernel" --set-version "$release" --config /dev/null --show-depends --all \
        virtio_pci virtio_blk virtio_console 9pnet_virtio 9p ext4 | sed -n 's/^insmod \(.*[^ ]\) *$/\1/p' | awk '!seen[$0]++' |
        while read -r module; do
            xz --decompress --stdout --force "$module" >"$boot/modules/$count.ko"
            ((count++))
        done

    shares=()
    for directory in "${@:2}" "$root" "$target" "$kernel"; do
        options="mount_tag=share${#shares[@]},security_model=none,readonly=on,multidevs=remap"
        echo "share${#shares[@]} $directory" >>"$boot/shares"
        shares+=(-virtfs "local,path=${directory//,/,,},$options")
    done
    printf '#!/bin/bash\nexec modprobe --dirname %q --config /dev/null "$@"\n' "$kernel" >"$boot/modprobe"
    chmod +x "$boot"/{init,modprobe}
}

pack_initramfs() {
    (cd "$boot" && find . | cpio --quiet --create --format newc --owner 0:0) >"$scratch/initramfs.cpio"
}

# run_guest CPUS MEMORY CACHE MOUNT_OPTIONS
# Boots the guest, which runs the bash script on standard input. The console goes to standard output and to
# $scratch/console, and QEMU's process id to $scratch/pid. On a busy machine the kernel's check of its timer fails.
run_guest() {
    cat >"$boot/tests"
    echo "$4" >"$boot/mount-options"
    pack_initramfs
    say "starting Linux $release with $ACCEL"
    timeout --foreground --kill-after 10 "${TIME_LIMIT:-2h}" \
        "$qemu" -accel "$ACCEL" "${machine[@]}" -smp "$1" -m "$2" -serial stdio "${shares[@]}" -pidfile "$scratch/pid" \
        -drive "file=${scratch//,/,,}/disk,format=raw,if=virtio,cache=$3" -initrd "$scratch/initramfs.cpio" \
        -append "console=$console loglevel=1 panic=-1 no_timer_check cgroup_no_v1=all,named" </dev/null |
        tee "$scratch/console"
}

# That of the last boot's script.
guest_status() {
    local status
    status=$(sed -n 's/^tests ended with status \([0-9]*\).*/\1/p' "$scratch/console" | tail -n 1)
    [[ $status ]] || die "the guest stopped before the tests ended"
    return "$status"
}
