//! Starts a supervisor the way `posix_spawn` would if it knew namespaces: the child borrows our memory
//! until it execs, so the cost does not grow with our size.

use std::convert::Infallible;
use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_ulong, c_void};
use std::os::fd::{AsRawFd, RawFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, mem, ptr};

use rustix::fs::{Mode, OFlags};
use rustix::io::retry_on_intr;
use rustix::process::{self, DumpableBehavior, Pid, WaitOptions};

use super::jail::Jail;
use super::{check, detach};
use crate::confine::View;
use crate::supervisor::{DESCRIPTORS, Mechanism, Supervisor};

const STACK_BYTES: usize = 128 * 1024;

/// `CAP_SYS_PTRACE`, `CAP_SYS_ADMIN` and `CAP_PERFMON`. Each would let root's commands read our environment.
const PRYING_CAPABILITIES: [c_ulong; 3] = [19, 21, 38];

pub(super) struct Failure {
    pub error: io::Error,
    /// The system does not give us namespaces, as in most containers.
    refused: bool,
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self { error, refused: false }
    }
}

pub(super) fn launch_best(supervisor: &Supervisor) -> io::Result<Pid> {
    static NAMESPACES_REFUSED: AtomicBool = AtomicBool::new(false);
    if supervisor.confinement.is_some() {
        return launch(supervisor, Mechanism::Namespace).map_err(|failure| failure.error);
    }
    if !NAMESPACES_REFUSED.load(Ordering::Relaxed) {
        match launch(supervisor, Mechanism::Namespace) {
            Err(Failure { refused: true, .. }) => NAMESPACES_REFUSED.store(true, Ordering::Relaxed),
            launched => return launched.map_err(|failure| failure.error),
        }
    }
    launch(supervisor, Mechanism::Reaper).map_err(|failure| failure.error)
}

pub(super) fn launch(supervisor: &Supervisor, mechanism: Mechanism) -> Result<Pid, Failure> {
    let mut child = Child::prepare(supervisor, mechanism)?;
    let mut flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    if mechanism == Mechanism::Namespace {
        flags |= libc::CLONE_NEWPID | libc::CLONE_NEWNS | child.jail.as_ref().map_or(0, Jail::namespaces);
        flags |= if child.id_maps.is_some() { libc::CLONE_NEWUSER } else { 0 };
    } else {
        // The command will see us in /proc. This closes our environment and memory to it.
        process::set_dumpable_behavior(DumpableBehavior::NotDumpable).map_err(io::Error::from)?;
    }

    let mut stack = Box::<[u128]>::new_uninit_slice(STACK_BYTES / size_of::<u128>());
    // SAFETY: the stack is aligned and ours. CLONE_VFORK suspends this thread until the child execs or
    // exits, so `child` and `stack` outlive their use and have one user at a time. Signals are blocked, so
    // no handler of ours runs in the child.
    let cloned = check(unsafe {
        mask_signals(libc::sigfillset);
        libc::clone(enter, stack.as_mut_ptr_range().end.cast(), flags, (&raw mut child).cast())
    });
    let explain = |error| child.jail.as_ref().map(|jail| jail.explain(&error)).unwrap_or(error);
    let pid = cloned.map_err(|error| {
        let passing = matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::ENOMEM));
        Failure { error: explain(error), refused: !passing }
    })?;
    let pid = Pid::from_raw(pid).ok_or_else(|| io::Error::other("the child has no process id"))?;
    match child.failure {
        None => Ok(pid),
        Some(failure) => {
            let _ = retry_on_intr(|| process::waitpid(Some(pid), WaitOptions::empty()));
            Err(Failure { error: explain(failure.error), ..failure })
        }
    }
}

/// What the child needs, made beforehand: it shares memory with our threads, so it must not allocate.
struct Child {
    mechanism: Mechanism,
    bash: CString,
    arguments: Strings,
    environment: Strings,
    folder: CString,
    descriptors: [RawFd; DESCRIPTORS as usize],
    /// Keep our user and group ids in a user namespace. Root needs none.
    id_maps: Option<[String; 2]>,
    jail: Option<Jail>,
    failure: Option<Failure>,
}

extern "C" fn enter(child: *mut c_void) -> c_int {
    // SAFETY: `launch` passes its `Child`, and is suspended while we use it.
    let child = unsafe { &mut *child.cast::<Child>() };
    child.failure = Some(match child.contain() {
        Err(error) => Failure { error, refused: true },
        Ok(()) => {
            let Err(error) = child.exec();
            error.into()
        }
    });
    1
}

impl Child {
    fn prepare(supervisor: &Supervisor, mechanism: Mechanism) -> io::Result<Self> {
        let arguments = ["bash".into()].into_iter().chain(supervisor.arguments(mechanism));
        let confinement = supervisor.confinement.as_ref();
        let view = confinement.map(|confinement| View::plan(confinement, &supervisor.folder)).transpose()?;
        let mut environment = supervisor.environment.clone();
        environment.extend(view.iter().map(|view| ("HOME".into(), view.home.clone().into())));
        let variables = environment.iter();
        let (user, group) = (process::geteuid(), process::getegid());
        Ok(Self {
            mechanism,
            bash: c_string(&supervisor.bash)?,
            arguments: Strings::new(arguments)?,
            environment: Strings::new(variables.map(|(name, value)| [&**name, value].join("=".as_ref())))?,
            folder: c_string(&supervisor.folder)?,
            descriptors: supervisor.descriptors.each_ref().map(AsRawFd::as_raw_fd),
            id_maps: (!user.is_root())
                .then(|| [user.as_raw(), group.as_raw()].map(|id| format!("{id} {id} 1"))),
            jail: view.as_ref().map(Jail::prepare).transpose()?,
            failure: None,
        })
    }

    fn contain(&mut self) -> io::Result<()> {
        if self.mechanism != Mechanism::Namespace {
            return Ok(process::set_child_subreaper(Some(process::getpid()))?);
        }
        if let Some([user, group]) = &self.id_maps {
            write(c"/proc/self/setgroups", "deny")?;
            write(c"/proc/self/uid_map", user)?;
            write(c"/proc/self/gid_map", group)?;
        }
        // A /proc of its own hides us and makes `ps` agree with `kill`. It must not spread to the host.
        mount(c"none", c"/", libc::MS_REC | libc::MS_SLAVE)?;
        mount(c"proc", c"/proc", libc::MS_NOSUID | libc::MS_NODEV | libc::MS_NOEXEC)?;
        self.jail.as_mut().map_or(Ok(()), Jail::enter)
    }

    fn exec(&self) -> io::Result<Infallible> {
        process::chdir(self.folder.as_c_str())?;
        // SAFETY: this process execs here or exits. Its descriptors, signal handlers and capabilities are
        // copies of ours. The pointers given to `execve` are to terminated strings and lists in `self`.
        unsafe {
            detach(&self.descriptors)?;
            // These may fail: old kernels lack the first, and only root can do, or needs, the second.
            libc::syscall(libc::SYS_close_range, DESCRIPTORS, c_int::MAX, 0);
            for capability in PRYING_CAPABILITIES {
                libc::prctl(libc::PR_CAPBSET_DROP, capability);
            }
            for signal in 1..=libc::SIGRTMAX() {
                libc::signal(signal, libc::SIG_DFL);
            }
            mask_signals(libc::sigemptyset);
            libc::execve(self.bash.as_ptr(), self.arguments.list.as_ptr(), self.environment.list.as_ptr());
        }
        Err(io::Error::last_os_error())
    }
}

/// Strings, and the null-terminated list of pointers to them that `execve` takes.
struct Strings {
    list: Vec<*const c_char>,
    _owned: Vec<CString>,
}

impl Strings {
    fn new(strings: impl Iterator<Item = impl AsRef<OsStr>>) -> io::Result<Self> {
        let owned = strings.map(c_string).collect::<io::Result<Vec<_>>>()?;
        Ok(Self { list: owned.iter().map(|s| s.as_ptr()).chain([ptr::null()]).collect(), _owned: owned })
    }
}

pub(super) fn c_string(text: impl AsRef<OsStr>) -> io::Result<CString> {
    Ok(CString::new(text.as_ref().as_encoded_bytes())?)
}

fn write(path: &CStr, content: &str) -> io::Result<()> {
    let file = rustix::fs::open(path, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
    rustix::io::write(file, content.as_bytes())?;
    Ok(())
}

fn mount(kind: &CStr, target: &CStr, flags: c_ulong) -> io::Result<()> {
    // SAFETY: the strings are terminated, and the data may be null.
    check(unsafe { libc::mount(kind.as_ptr(), target.as_ptr(), kind.as_ptr(), flags, ptr::null()) }).map(drop)
}

/// Blocks, on this thread, exactly the signals that `fill` puts in a set.
///
/// # Safety
///
/// `fill` must be `sigfillset` or `sigemptyset`.
unsafe fn mask_signals(fill: unsafe extern "C" fn(*mut libc::sigset_t) -> c_int) {
    // SAFETY: zeroes are a valid set, and both calls get a pointer to it.
    unsafe {
        let mut set = mem::zeroed();
        fill(&raw mut set);
        libc::pthread_sigmask(libc::SIG_SETMASK, &raw const set, ptr::null_mut());
    }
}
