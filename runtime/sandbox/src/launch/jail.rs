//! Confines a new process: its view, Landlock, resource limits, capabilities and a system call filter.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_long, c_short};
use std::os::fd::AsRawFd;
use std::{io, mem};

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope,
};
use rustix::io::Errno;
use rustix::process::{Resource, Rlimit, Signal, getrlimit, set_parent_process_death_signal, setrlimit};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::check;
use super::mounts::{Mounts, own};
use crate::confine::View;

const LIMITS: [(Resource, u64); 3] =
    [(Resource::Core, 0), (Resource::Nproc, 8192), (Resource::Fsize, 64 << 30)];

/// `CAP_CHOWN`, `CAP_DAC_OVERRIDE` and `CAP_FOWNER`, with which root can work in another user's workspace.
const KEPT_CAPABILITIES: u32 = 0b1011;
const CAPABILITY_VERSION: u32 = 0x2008_0522;

/// These reach past namespaces, change mounts, or take arguments that a filter cannot see.
const REFUSED_CALLS: &[c_long] = &[
    libc::SYS_add_key,
    libc::SYS_bpf,
    libc::SYS_clone3,
    libc::SYS_fsopen,
    libc::SYS_io_uring_setup,
    libc::SYS_keyctl,
    libc::SYS_mount,
    libc::SYS_mount_setattr,
    libc::SYS_open_by_handle_at,
    libc::SYS_open_tree,
    libc::SYS_perf_event_open,
    libc::SYS_request_key,
    libc::SYS_setns,
    libc::SYS_syslog,
    libc::SYS_userfaultfd,
];
const SOCKET_FAMILIES: [c_int; 4] = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
/// On x86-64, a call has a second number with this bit set.
const X32: c_long = 0x4000_0000;

pub(super) struct Jail {
    mounts: Mounts,
    filter: BpfProgram,
    network: bool,
    /// What the child is setting up, for the message if that fails.
    stage: &'static str,
}

impl Jail {
    pub(super) fn prepare(view: &View) -> io::Result<Self> {
        let filter = filter().map_err(io::Error::other)?;
        Ok(Self { mounts: Mounts::prepare(view)?, filter, network: view.network, stage: "namespaces" })
    }

    pub(super) fn namespaces(&self) -> c_int {
        libc::CLONE_NEWIPC | if self.network { 0 } else { libc::CLONE_NEWNET }
    }

    pub(super) fn explain(&self, error: &io::Error) -> io::Error {
        let what = self.mounts.failed_at().map_or(self.stage.into(), |path| path.to_string_lossy());
        io::Error::other(format!("the sandbox could not set up {what}: {error}"))
    }

    /// Runs in the child, so it does not allocate.
    pub(super) fn enter(&mut self) -> io::Result<()> {
        if !self.network {
            self.stage = "loopback";
            raise_loopback()?;
        }
        self.stage = "Landlock";
        let mut rules = ruleset().map_err(|_| Errno::NOTSUP)?;
        self.stage = "mounts";
        self.mounts.enter(|mount| {
            let rule = PathBeneath::new(mount, AccessFs::from_write(ABI::V5));
            Ok((&mut rules).add_rule(rule).map(drop).map_err(|_| Errno::INVAL)?)
        })?;
        self.stage = "its limits";
        rules.restrict_self().map_err(|_| Errno::PERM)?;
        for (resource, most) in LIMITS {
            let most = Some(getrlimit(resource).current.map_or(most, |current| current.min(most)));
            setrlimit(resource, Rlimit { current: most, maximum: most })?;
        }
        drop_capabilities()?;
        set_parent_process_death_signal(Some(Signal::KILL))?;
        Ok(seccompiler::apply_filter(&self.filter).map_err(|_| Errno::NOTSUP)?)
    }
}

/// The view decides what can be read. This limits writing again, and closes the host's sockets.
fn ruleset() -> Result<RulesetCreated, RulesetError> {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_write(ABI::V2))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_write(ABI::V5) | AccessFs::ResolveUnix)?
        .scope(Scope::from_all(ABI::V6))?
        .create()
}

/// Refused calls look absent, so that programs fall back to older ones.
fn filter() -> Result<BpfProgram, BackendError> {
    let first = |test, value: c_int| SeccompCondition::new(0, SeccompCmpArgLen::Dword, test, value as u64);
    let new_user = first(SeccompCmpOp::MaskedEq(libc::CLONE_NEWUSER as u64), libc::CLONE_NEWUSER)?;
    let new_user = vec![SeccompRule::new(vec![new_user])?];
    let other_family = SOCKET_FAMILIES.into_iter().map(|family| first(SeccompCmpOp::Ne, family));
    let other_family = vec![SeccompRule::new(other_family.collect::<Result<_, _>>()?)?];
    let by_argument = [
        (libc::SYS_clone, new_user.clone()),
        (libc::SYS_unshare, new_user),
        (libc::SYS_socket, other_family),
    ];
    let refused = REFUSED_CALLS.iter().map(|call| (*call, Vec::new())).chain(by_argument);
    let rules: BTreeMap<_, _> =
        refused.flat_map(|(call, rules)| [(call | X32, Vec::new()), (call, rules)]).collect();
    let absent = SeccompAction::Errno(libc::ENOSYS as u32);
    SeccompFilter::new(rules, SeccompAction::Allow, absent, std::env::consts::ARCH.try_into()?)?.try_into()
}

fn raise_loopback() -> io::Result<()> {
    // SAFETY: `socket` gives a new descriptor, zeroes are a valid request, and `ioctl` gets a pointer to it.
    unsafe {
        let socket = own(libc::socket(libc::AF_INET, libc::SOCK_DGRAM | libc::SOCK_CLOEXEC, 0).into())?;
        let mut request: libc::ifreq = mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as c_short;
        check(libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request)).map(drop)
    }
}

/// Landlock has set `no_new_privs`, so no program gets them back.
fn drop_capabilities() -> io::Result<()> {
    let mut header = [CAPABILITY_VERSION, 0];
    // Effective, permitted and inheritable: the low halves, then the high ones.
    let sets = [KEPT_CAPABILITIES, KEPT_CAPABILITIES, 0, 0, 0, 0];
    // SAFETY: both arrays have the layout that this version of `capset` takes.
    check(unsafe { libc::syscall(libc::SYS_capset, header.as_mut_ptr(), sets.as_ptr()) } as c_int).map(drop)
}
