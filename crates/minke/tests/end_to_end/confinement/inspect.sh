# Prints what holds this process in, one fact on each line.
exec 2>&1
label() { sed "s|^|$1 |; s|[[:space:]][[:space:]]*| |g; s| \$||"; }

grep -E '^(Cap|NoNewPrivs|Seccomp|Uid|Gid|Groups|Umask|SigBlk|SigIgn)' /proc/self/status | label status
tail -n +2 /proc/self/limits | label limit
label oom-score </proc/self/oom_score_adj
pwd | label directory
hostname | label hostname
env | grep -v '^SHLVL=' | label variable
for kind in cgroup ipc mnt net pid user uts; do readlink /proc/self/ns/$kind; done | label namespace

# Its place, its source within its filesystem, its flags with its propagation, its type and its options.
awk '{ for (i = 7; $i != "-"; i++) { sub(/:.*/, "", $i); $6 = $6 "," $i }; print $5, $4, $6, $(i + 1), $(i + 3) }' \
    /proc/self/mountinfo | label mount
for path in /proc/interrupts /proc/kcore /proc/keys /proc/timer_list /proc/sysrq-trigger /proc/acpi /sys/firmware; do
    [ ! -e $path ] || stat -c '%n %F %t:%T' $path
done | label path

find /dev -xdev ! -type d -exec stat -c '%N %A %u:%g %t:%T' {} + | label node
for name in null zero full random urandom ptmx; do (: <>/dev/$name) 2>&1 && echo "$name opens"; done | label device
# The image has these two. No driver has their numbers, so the error tells whether the device rules let them by.
for name in char block; do (: </$name) 2>&1 | sed "s|.*: |$name |"; done | label device

cd /sys/fs/cgroup || exit
own=.
[ -e cgroup.controllers ] && own=.$(sed -n 's/^0:://p' /proc/self/cgroup)
for file in cpu/cpu.shares cpu/cpu.cfs_quota_us cpu/cpu.cfs_period_us pids/pids.max devices/devices.list \
    memory/memory.limit_in_bytes memory/memory.memsw.limit_in_bytes \
    cpu.weight cpu.max memory.max memory.swap.max memory.oom.group pids.max; do
    [ ! -e "$own/$file" ] || label "cgroup $file" <"$own/$file"
done
