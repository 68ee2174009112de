"""In the child: the seccomp filters. A system call that is not listed here fails as if the kernel lacked it."""

import errno
import fcntl
import os
import socket
import termios
from collections.abc import Iterator

import pyseccomp as seccomp
from pyseccomp import EQ, MASKED_EQ, NE, Arg

# These act on the process itself, on descriptors that it holds, or on files, where Landlock decides.
_ALLOWED = """
read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek sendfile splice tee copy_file_range
open openat creat close close_range dup dup2 dup3 pipe pipe2 fcntl flock fsync fdatasync sync_file_range ftruncate
fallocate fadvise64 readahead stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink
readlinkat getdents getdents64 getcwd chdir fchdir umask mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2
link linkat symlink symlinkat mknod mknodat getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr
inotify_init inotify_init1 inotify_add_watch inotify_rm_watch io_setup io_destroy io_submit io_cancel io_getevents
brk mmap munmap mremap mprotect madvise msync mincore mlock mlock2 munlock memfd_create membarrier mbind get_mempolicy
set_mempolicy pkey_alloc pkey_free pkey_mprotect
poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 eventfd eventfd2
futex futex_waitv set_robust_list set_tid_address rseq restart_syscall sched_yield pause nanosleep clock_nanosleep
time times gettimeofday clock_gettime clock_getres alarm getitimer setitimer timer_create timer_settime timer_gettime
timer_getoverrun timer_delete timerfd_create timerfd_settime timerfd_gettime
rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait sigaltstack signalfd signalfd4
kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo pidfd_open pidfd_send_signal
clone fork vfork execve execveat exit exit_group wait4 waitid setsid setpgid prctl arch_prctl seccomp
getpid getppid gettid getsid getpgid getpgrp getuid geteuid getgid getegid getresuid getresgid getgroups capget
setuid setgid setreuid setregid setresuid setresgid getrlimit setrlimit prlimit64 getrusage getpriority ioprio_get
sched_getaffinity sched_getscheduler sched_getparam sched_getattr sched_get_priority_max sched_get_priority_min
getcpu uname sysinfo getrandom
socket socketpair connect bind shutdown getsockname getpeername getsockopt setsockopt sendto sendmsg sendmmsg recvfrom
recvmsg recvmmsg
"""
_IOCTLS = "FIONREAD FIONBIO FIOCLEX FIONCLEX TCGETS TIOCGWINSZ"

# Ordinary programs make these calls, and expect a PermissionError. Landlock covers `truncate` only from Linux 6.2.
_REFUSED = """
chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat utime utimes futimesat utimensat truncate
setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr
setpriority sched_setaffinity sched_setscheduler sched_setparam sched_setattr ioprio_set listen
"""
_INT, _SOCKET_TYPE = 0xFFFFFFFF, 0xF  # Masks: the kernel ignores the other bits of these arguments.
_F_SETOWN_EX, _CLONE_NEWUSER = 15, 0x10000000

Rule = tuple[str, list[Arg]]  # A system call, and the conditions on its arguments, which must all hold.


def load_filters(*, network: bool, signals: bool) -> None:
    """`network` and `signals` say that something else keeps connections or signals within bounds."""
    allowed: list[Rule] = [(name, []) for name in _ALLOWED.split()]
    allowed += [("ioctl", [Arg(1, MASKED_EQ, _INT, getattr(termios, name))]) for name in _IOCTLS.split()]
    _load(allowed, seccomp.ALLOW, otherwise=seccomp.ERRNO(errno.ENOSYS))
    refused = [*_always_refused(), *(() if network else _connections()), *(() if signals else _signals())]
    _load(refused, seccomp.ERRNO(errno.EPERM), otherwise=seccomp.ALLOW)  # Where both refuse, the later one answers.


def _load(rules: list[Rule], action: int, *, otherwise: int) -> None:
    calls = seccomp.SyscallFilter(otherwise)
    for name, conditions in rules:
        if (number := seccomp.resolve_syscall(seccomp.Arch.NATIVE, name)) >= 0:  # Not every architecture has each.
            calls.add_rule(action, number, *conditions)
    calls.load()


def _always_refused() -> Iterator[Rule]:
    yield from ((name, []) for name in _REFUSED.split())
    yield "prlimit64", [Arg(0, NE, 0)]  # On the service, it could starve that of files or kill it.
    yield "clone", [Arg(0, MASKED_EQ, _CLONE_NEWUSER, _CLONE_NEWUSER)]
    for name, flags in (("open", 1), ("openat", 2)):
        # Linux empties a file that is opened read-only with O_TRUNC, and the fourth access mode passes Landlock.
        yield name, [Arg(flags, MASKED_EQ, os.O_ACCMODE | os.O_TRUNC, os.O_RDONLY | os.O_TRUNC)]
        yield name, [Arg(flags, MASKED_EQ, os.O_ACCMODE, os.O_ACCMODE)]
    yield "fcntl", [Arg(1, MASKED_EQ, _INT, fcntl.F_SETLEASE)]  # A lease holds up whoever writes the file.


def _connections() -> Iterator[Rule]:
    """Stream sockets may be made, since they are inert until they connect. Other kinds can send without that."""
    yield from (("connect", []), ("bind", []))
    for name in ("socket", "socketpair"):
        yield from ((name, [Arg(1, MASKED_EQ, _SOCKET_TYPE, kind)]) for kind in range(16) if kind != socket.SOCK_STREAM)
        families = set(range(socket.AF_INET6)) - {socket.AF_UNIX, socket.AF_INET}
        yield from ((name, [Arg(0, EQ, family)]) for family in families)
        yield name, [Arg(0, seccomp.GT, socket.AF_INET6)]
        yield name, [Arg(2, seccomp.GT, socket.IPPROTO_TCP)]  # SCTP connects when it first sends.
    for name, flags in (("sendto", 3), ("sendmsg", 2), ("sendmmsg", 3)):  # So does TCP, with this flag.
        yield name, [Arg(flags, MASKED_EQ, socket.MSG_FASTOPEN, socket.MSG_FASTOPEN)]


def _signals() -> Iterator[Rule]:
    """A filter cannot tell the child's own subprocesses from other processes, so the child may signal only itself."""
    yield from (
        (name, [Arg(0, NE, os.getpid())]) for name in ("kill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo")
    )
    yield from (("tkill", []), ("pidfd_send_signal", []))
    yield from (("fcntl", [Arg(1, MASKED_EQ, _INT, command)]) for command in (fcntl.F_SETOWN, _F_SETOWN_EX))
