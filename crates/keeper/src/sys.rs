//! The system calls that have no safe wrapper. All of minke's `unsafe` is in this module.
//!
//! The functions that fork, or that change the process's descriptors, signals or namespaces, are for the spawner and
//! its descendants only. Those start no thread and install no signal handler, and the safety arguments rest on that.

pub(crate) mod heap;

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use libc::{c_long, syscall};
use minke_seccomp::Filter;
use rustix::mount::{MountAttrFlags, MountPropagationFlags};
use rustix::process::Pid;
use rustix::thread::UnshareFlags;

const SIGSET_BYTES: usize = size_of::<u64>();

fn check(result: c_long) -> io::Result<c_long> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// How a forked process differs from its parent.
#[derive(Clone, Copy, Default)]
pub(crate) struct Fork<'a> {
    /// Makes it a child of the caller's parent.
    pub(crate) sibling: bool,
    /// Makes it PID 1 of a new process namespace.
    pub(crate) own_pids: bool,
    /// Puts it in a new user namespace.
    pub(crate) own_users: bool,
    /// The v2 cgroup that it is born in.
    pub(crate) cgroup: Option<BorrowedFd<'a>>,
}

/// The kernel's `struct clone_args`.
#[repr(C, align(8))]
#[derive(Default)]
struct CloneArgs {
    flags: u64,
    pidfd: u64,
    child_tid: u64,
    parent_tid: u64,
    exit_signal: u64,
    stack: u64,
    stack_size: u64,
    tls: u64,
    set_tid: u64,
    set_tid_size: u64,
    cgroup: u64,
}

/// A forked process. `Parent` holds its id.
pub(crate) enum Forked {
    Parent(Pid),
    Child(NewProcess),
}

/// The proof of being a fresh fork. It must end in [`NewProcess::run`], so that it never returns into its parent's code.
#[must_use]
pub(crate) struct NewProcess(());

impl NewProcess {
    /// Exits when `role` returns, with no destructor run: what is on the stack above it belongs to the parent.
    pub(crate) fn run(self, role: impl FnOnce()) -> ! {
        exit(i32::from(catch_unwind(AssertUnwindSafe(role)).is_err()))
    }
}

/// Ends a [`NewProcess::run`] with a code of its own.
pub(crate) fn exit(code: i32) -> ! {
    // SAFETY: `_exit` has no precondition.
    unsafe { libc::_exit(code) }
}

pub(crate) fn fork(how: Fork<'_>) -> io::Result<Forked> {
    const CLONE_INTO_CGROUP: u64 = 1 << 33;
    let mut args = CloneArgs::default();
    if how.sibling {
        // It inherits the caller's exit signal, and the kernel refuses another.
        args.flags |= libc::CLONE_PARENT as u64;
    } else {
        args.exit_signal = libc::SIGCHLD as u64;
    }
    if how.own_pids {
        args.flags |= libc::CLONE_NEWPID as u64;
    }
    if how.own_users {
        args.flags |= libc::CLONE_NEWUSER as u64;
    }
    if let Some(cgroup) = how.cgroup {
        args.flags |= CLONE_INTO_CGROUP;
        args.cgroup = cgroup.as_raw_fd() as u64;
    }
    // SAFETY: `args` has the kernel's layout and outlives the call. Without CLONE_VM this is a fork, and the caller has
    // one thread, so the child's copy of memory holds no lock that another thread took.
    let pid = check(unsafe { syscall(libc::SYS_clone3, &raw const args, size_of::<CloneArgs>()) })?;
    Ok(Pid::from_raw(pid as i32).map_or(Forked::Child(NewProcess(())), Forked::Parent))
}

/// Closes every descriptor above stderr but `keep`. For the start or the end of a [`NewProcess::run`], which must not
/// use or drop any other that it has.
pub(crate) fn close_all_except(keep: &[BorrowedFd<'_>]) -> io::Result<()> {
    let mut bounds: Vec<u32> = keep.iter().map(|fd| fd.as_raw_fd() as u32).collect();
    bounds.push(u32::MAX);
    bounds.sort_unstable();
    let mut first = 3;
    for bound in bounds {
        if first < bound {
            // SAFETY: the values that own these descriptors are the parent's, and this process never touches them again.
            check(unsafe { syscall(libc::SYS_close_range, first, bound - 1, 0) })?;
        }
        first = first.max(bound.saturating_add(1));
    }
    Ok(())
}

/// Moves the calling thread into new namespaces.
pub fn unshare(namespaces: UnshareFlags) -> io::Result<()> {
    // SAFETY: only `FILES` is unsound, because other threads would be left with stale descriptors, and it is removed.
    Ok(unsafe { rustix::thread::unshare_unsafe(namespaces - UnshareFlags::FILES) }?)
}

/// Sets whom the process's new files belong to. For root, for whom it cannot fail.
pub(crate) fn set_file_owner(uid: u32, gid: u32) {
    // SAFETY: neither call takes a pointer.
    unsafe {
        libc::setfsgid(gid);
        libc::setfsuid(uid);
    }
}

/// Lets the kernel reap this process's children.
pub(crate) fn never_wait_for_children() {
    // SAFETY: SIG_IGN runs no code.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
}

/// Undoes [`never_wait_for_children`].
pub(crate) fn wait_for_children() {
    // SAFETY: SIG_DFL runs no code.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
}

/// Unblocks every signal and gives it its default action, since both would be inherited across exec.
pub(crate) fn reset_signals() {
    const SIGNALS: i32 = 64;
    // A kernel `sigaction` of zeros is SIG_DFL, whatever its layout. The C library would refuse its own two signals.
    let zeros = [0u64; 4];
    for signal in 1..=SIGNALS {
        // SAFETY: `zeros` is as large as the structure. The call fails, harmlessly, for SIGKILL and SIGSTOP.
        unsafe { syscall(libc::SYS_rt_sigaction, signal, zeros.as_ptr(), ptr::null_mut::<u8>(), SIGSET_BYTES) };
    }
    unblock_signals();
}

pub(crate) fn unblock_signals() {
    set_blocked_signals(0);
}

pub(crate) fn block_signals() {
    set_blocked_signals(u64::MAX);
}

fn set_blocked_signals(set: u64) {
    // SAFETY: `set` is a kernel signal set of the size given.
    unsafe {
        syscall(libc::SYS_rt_sigprocmask, libc::SIG_SETMASK, &raw const set, ptr::null_mut::<u8>(), SIGSET_BYTES)
    };
}

/// Sleeps until one of `signals`, which must be blocked, is pending, and takes it.
pub(crate) fn await_signal(signals: &[i32]) -> io::Result<i32> {
    let set = signals.iter().fold(0u64, |set, signal| set | 1 << (signal - 1));
    let (no_details, no_timeout) = (ptr::null_mut::<u8>(), ptr::null::<u8>());
    // SAFETY: `set` is a kernel signal set of the size given, and the other pointers may be null.
    check(unsafe { syscall(libc::SYS_rt_sigtimedwait, &raw const set, no_details, no_timeout, SIGSET_BYTES) })
        .map(|signal| signal as i32)
}

/// Takes a number, since an image's stop signal may be a real-time one.
pub(crate) fn send_signal(pidfd: BorrowedFd<'_>, signal: i32) -> io::Result<()> {
    // SAFETY: the only pointer is null, which is allowed, and the target is another process.
    check(unsafe { syscall(libc::SYS_pidfd_send_signal, pidfd.as_raw_fd(), signal, ptr::null::<u8>(), 0) }).map(drop)
}

/// Leaves the session keyring, and with it the keys of whoever started minke.
pub(crate) fn join_new_keyring() -> io::Result<()> {
    // SAFETY: a null name asks for an anonymous keyring.
    match check(unsafe { syscall(libc::SYS_keyctl, libc::KEYCTL_JOIN_SESSION_KEYRING, ptr::null::<u8>()) }) {
        Err(error) if error.raw_os_error() != Some(libc::ENOSYS) => Err(error),
        _ => Ok(()),
    }
}

/// The kernel's `struct mount_attr`.
#[repr(C, align(8))]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct MountChange {
    set: u64,
    clear: u64,
    propagation: u64,
    user_namespace: u64,
}

impl MountChange {
    pub(crate) fn set(attributes: MountAttrFlags) -> Self {
        Self { set: attributes.bits().into(), ..Self::default() }
    }

    /// Shows each owner as the id that it stands for in the user namespace.
    pub(crate) fn map_ids(user_namespace: BorrowedFd<'_>) -> Self {
        Self { user_namespace: user_namespace.as_raw_fd() as u64, ..Self::set(MountAttrFlags::MOUNT_ATTR_IDMAP) }
    }

    pub(crate) fn propagation(propagation: MountPropagationFlags) -> Self {
        Self { propagation: propagation.bits().into(), ..Self::default() }
    }
}

/// Changes the mount whose root is `mount`, attached or not, and if `recursive` those below it.
pub(crate) fn change_mount(mount: BorrowedFd<'_>, change: MountChange, recursive: bool) -> io::Result<()> {
    let flags = libc::AT_EMPTY_PATH | if recursive { libc::AT_RECURSIVE } else { 0 };
    let size = size_of::<MountChange>();
    // SAFETY: the path is a C string, and `change` has the kernel's layout and the size given.
    check(unsafe { syscall(libc::SYS_mount_setattr, mount.as_raw_fd(), c"".as_ptr(), flags, &raw const change, size) })
        .map(drop)
}

pub(crate) fn load_seccomp(filter: &Filter) -> io::Result<()> {
    let len = u16::try_from(filter.instructions.len()).map_err(|_| io::Error::from_raw_os_error(libc::E2BIG))?;
    let program = libc::sock_fprog { len, filter: filter.instructions.as_ptr().cast_mut().cast() };
    // SAFETY: an instruction has the layout of `sock_filter`, and the kernel only reads the `len` that there are.
    check(unsafe { syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, filter.flags, &raw const program) })
        .map(drop)
}

/// Loads an eBPF program that judges device access, and attaches it to a v2 cgroup.
pub(crate) fn attach_device_program(cgroup: BorrowedFd<'_>, instructions: &[[u8; 8]]) -> io::Result<()> {
    const PROG_LOAD: i32 = 5;
    const PROG_ATTACH: i32 = 8;
    const PROG_TYPE_CGROUP_DEVICE: u32 = 15;
    const ATTACH_CGROUP_DEVICE: u32 = 6;
    const ALLOW_MULTI: u32 = 2;

    /// The leading fields of `union bpf_attr` for each command. The kernel takes the rest as zero.
    #[repr(C, align(8))]
    struct Load {
        kind: u32,
        count: u32,
        instructions: u64,
        licence: u64,
    }
    #[repr(C, align(8))]
    struct Attach {
        cgroup: RawFd,
        program: RawFd,
        kind: u32,
        flags: u32,
    }

    let load = Load {
        kind: PROG_TYPE_CGROUP_DEVICE,
        count: u32::try_from(instructions.len()).map_err(|_| io::Error::from_raw_os_error(libc::E2BIG))?,
        instructions: instructions.as_ptr() as u64,
        licence: c"Apache-2.0".as_ptr() as u64,
    };
    // SAFETY: `load` points to `count` instructions and a C string, which outlive the call.
    let program = check(unsafe { syscall(libc::SYS_bpf, PROG_LOAD, &raw const load, size_of::<Load>()) })?;
    // SAFETY: the call returned a new descriptor, which nothing else owns.
    let program = unsafe { OwnedFd::from_raw_fd(program as RawFd) };
    let attach = Attach {
        cgroup: cgroup.as_raw_fd(),
        program: program.as_raw_fd(),
        kind: ATTACH_CGROUP_DEVICE,
        flags: ALLOW_MULTI,
    };
    // SAFETY: `attach` holds no pointer, and has the size given.
    check(unsafe { syscall(libc::SYS_bpf, PROG_ATTACH, &raw const attach, size_of::<Attach>()) }).map(drop)
}

/// The terminal whose master is `master`, opened with no path that a container could have redirected.
pub(crate) fn open_terminal(master: BorrowedFd<'_>) -> io::Result<OwnedFd> {
    let unlocked: libc::c_int = 0;
    // SAFETY: TIOCSPTLCK reads one int.
    check(unsafe { libc::ioctl(master.as_raw_fd(), libc::TIOCSPTLCK, &raw const unlocked) }.into())?;
    let flags = libc::O_RDWR | libc::O_NOCTTY | libc::O_CLOEXEC;
    // SAFETY: TIOCGPTPEER takes its flags by value.
    let terminal = check(unsafe { libc::ioctl(master.as_raw_fd(), libc::TIOCGPTPEER, flags) }.into())?;
    // SAFETY: the call returned a new descriptor, which nothing else owns.
    Ok(unsafe { OwnedFd::from_raw_fd(terminal as RawFd) })
}

/// A null-terminated array of C strings, as `execve` takes.
pub(crate) struct CStrings {
    _strings: Vec<CString>,
    pointers: Vec<*const libc::c_char>,
}

impl CStrings {
    pub(crate) fn new(strings: Vec<CString>) -> Self {
        let pointers = strings.iter().map(|string| string.as_ptr()).chain([ptr::null()]).collect();
        Self { _strings: strings, pointers }
    }
}

/// Returns only if it fails. It allocates nothing, so a seccomp filter need allow no other call.
pub(crate) fn execute(program: &CStr, arguments: &CStrings, environment: &CStrings) -> io::Error {
    // SAFETY: both arrays end in null, and point to C strings that they own.
    unsafe { libc::execve(program.as_ptr(), arguments.pointers.as_ptr(), environment.pointers.as_ptr()) };
    io::Error::last_os_error()
}

/// Has a test's executable call [`take_over_if_spawner`](crate::take_over_if_spawner), though the harness owns `main`.
#[macro_export]
macro_rules! take_over_before_main {
    () => {
        // SAFETY: the section holds C functions to call before `main`. The standard library's, which records the
        // arguments, has an earlier priority.
        #[used]
        #[unsafe(link_section = ".init_array")]
        static TAKE_OVER: extern "C" fn() = {
            extern "C" fn take_over() {
                $crate::take_over_if_spawner();
            }
            take_over
        };
    };
}

/// Reads a variable, and removes it from the environment that children get. That is left undone once there are threads.
pub fn take_variable(name: &str) -> Option<std::ffi::OsString> {
    let value = std::env::var_os(name)?;
    if has_one_thread() {
        // SAFETY: this is the only thread, so nothing else reads the environment meanwhile.
        unsafe { std::env::remove_var(name) };
    }
    Some(value)
}

/// With `RUST_BACKTRACE` set, every error would walk the stack, for a backtrace that nothing prints. Panics keep theirs.
/// Call it before starting a thread.
pub fn forgo_backtraces_of_errors() {
    const OF_ERRORS: &str = "RUST_LIB_BACKTRACE";
    if std::env::var_os("RUST_BACKTRACE").is_some() && std::env::var_os(OF_ERRORS).is_none() && has_one_thread() {
        // SAFETY: this is the only thread, so nothing else reads the environment meanwhile.
        unsafe { std::env::set_var(OF_ERRORS, "0") };
        // The first capture settles the matter, so children need not inherit the variable.
        drop(std::backtrace::Backtrace::capture());
        take_variable(OF_ERRORS);
    }
}

fn has_one_thread() -> bool {
    std::fs::read_dir("/proc/self/task").is_ok_and(|threads| threads.count() == 1)
}
