//! The calls that the default profile allows whatever their arguments, as names separated by white space.

use oci_spec::runtime::Capability;

pub(super) const FOR_ALL: &[&str] = &[
    // Opening, reading and writing files.
    "open openat openat2 creat close close_range dup dup2 dup3 fcntl fcntl64 flock ioctl pipe pipe2 lseek _llseek
     read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2
     sendfile sendfile64 splice vmsplice tee copy_file_range truncate truncate64 ftruncate ftruncate64 fallocate
     io_setup io_destroy io_submit io_cancel io_getevents io_pgetevents io_pgetevents_time64",
    // The page cache.
    "sync syncfs fsync fdatasync sync_file_range sync_file_range2 arm_sync_file_range
     fadvise64 fadvise64_64 arm_fadvise64_64 readahead cachestat",
    // Directories and names.
    "getcwd chdir fchdir getdents getdents64 mkdir mkdirat rmdir mknod mknodat link linkat unlink unlinkat
     symlink symlinkat readlink readlinkat rename renameat renameat2 name_to_handle_at",
    // What is known about files and mounts.
    "stat stat64 lstat lstat64 fstat fstat64 fstatat64 newfstatat statx statfs statfs64 fstatfs fstatfs64
     statmount listmount access faccessat faccessat2 umask chmod fchmod fchmodat fchmodat2
     chown chown32 lchown lchown32 fchown fchown32 fchownat utime utimes futimesat utimensat utimensat_time64
     getxattr lgetxattr fgetxattr getxattrat setxattr lsetxattr fsetxattr setxattrat
     listxattr llistxattr flistxattr listxattrat removexattr lremovexattr fremovexattr removexattrat",
    // Waiting for events.
    "select _newselect pselect6 pselect6_time64 poll ppoll ppoll_time64 eventfd eventfd2
     epoll_create epoll_create1 epoll_ctl epoll_ctl_old epoll_wait epoll_wait_old epoll_pwait epoll_pwait2
     inotify_init inotify_init1 inotify_add_watch inotify_rm_watch fanotify_mark",
    // Memory.
    "brk mmap mmap2 munmap mremap remap_file_pages mprotect mseal madvise msync mincore map_shadow_stack
     mlock mlock2 mlockall munlock munlockall memfd_create memfd_secret pkey_alloc pkey_free pkey_mprotect",
    // Processes.
    "fork vfork execve execveat exit exit_group wait4 waitid waitpid pidfd_open process_mrelease prctl
     getpid getppid gettid getpgid getpgrp setpgid getsid setsid getrlimit ugetrlimit setrlimit prlimit64 getrusage
     ptrace process_vm_readv process_vm_writev uretprobe",
    // Threads.
    "futex futex_time64 futex_wait futex_waitv futex_wake futex_requeue get_robust_list set_robust_list
     set_tid_address get_thread_area set_thread_area membarrier rseq",
    // Scheduling.
    "sched_yield sched_getaffinity sched_setaffinity sched_getattr sched_setattr sched_getparam sched_setparam
     sched_getscheduler sched_setscheduler sched_get_priority_min sched_get_priority_max
     sched_rr_get_interval sched_rr_get_interval_time64 getpriority setpriority ioprio_get ioprio_set getcpu",
    // Signals.
    "kill tkill tgkill pidfd_send_signal pause sigaltstack signalfd signalfd4 sigprocmask sigreturn restart_syscall
     rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigqueueinfo rt_tgsigqueueinfo
     rt_sigtimedwait rt_sigtimedwait_time64",
    // Users and groups.
    "getuid geteuid getresuid getgid getegid getresgid getgroups
     getuid32 geteuid32 getresuid32 getgid32 getegid32 getresgid32 getgroups32
     setuid setreuid setresuid setfsuid setgid setregid setresgid setfsgid setgroups
     setuid32 setreuid32 setresuid32 setfsuid32 setgid32 setregid32 setresgid32 setfsgid32 setgroups32",
    // A process confining itself further.
    "capget capset seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self
     lsm_list_modules lsm_get_self_attr lsm_set_self_attr",
    // Clocks and timers. The kernel itself requires CAP_SYS_TIME of an adjustment that changes anything.
    "time times gettimeofday clock_gettime clock_gettime64 clock_getres clock_getres_time64
     adjtimex clock_adjtime clock_adjtime64 nanosleep clock_nanosleep clock_nanosleep_time64 alarm getitimer setitimer
     timer_create timer_delete timer_getoverrun timer_gettime timer_gettime64 timer_settime timer_settime64
     timerfd_create timerfd_gettime timerfd_gettime64 timerfd_settime timerfd_settime64",
    // Sockets.
    "socketcall socketpair bind listen accept accept4 connect shutdown getsockname getpeername getsockopt setsockopt
     send sendto sendmsg sendmmsg recv recvfrom recvmsg recvmmsg recvmmsg_time64",
    // Queues, semaphores and shared memory.
    "ipc msgget msgctl msgsnd msgrcv semget semctl semop semtimedop semtimedop_time64 shmget shmctl shmat shmdt
     mq_open mq_unlink mq_notify mq_getsetattr mq_timedsend mq_timedsend_time64 mq_timedreceive mq_timedreceive_time64",
    // The machine, and calls of one architecture.
    "uname sysinfo getrandom arch_prctl modify_ldt breakpoint cacheflush set_tls riscv_flush_icache riscv_hwprobe",
];

pub(super) const BY_CAPABILITY: &[(Capability, &str)] = &[
    (Capability::Bpf, "bpf"),
    (Capability::DacReadSearch, "open_by_handle_at"),
    (Capability::Perfmon, "perf_event_open"),
    (
        Capability::SysAdmin,
        "clone clone3 unshare setns sethostname setdomainname
         mount umount umount2 mount_setattr move_mount open_tree fsopen fsconfig fsmount fspick quotactl quotactl_fd
         bpf perf_event_open syslog fanotify_init lookup_dcookie",
    ),
    (Capability::SysBoot, "reboot"),
    (Capability::SysChroot, "chroot"),
    (Capability::SysModule, "init_module finit_module delete_module"),
    (Capability::SysNice, "mbind get_mempolicy set_mempolicy set_mempolicy_home_node"),
    (Capability::SysPacct, "acct"),
    (Capability::SysPtrace, "kcmp pidfd_getfd process_madvise"),
    (Capability::SysRawio, "ioperm iopl"),
    (Capability::SysTime, "stime settimeofday clock_settime clock_settime64"),
    (Capability::SysTtyConfig, "vhangup"),
    (Capability::Syslog, "syslog"),
];
