"""Give a process, and all that it starts, a private copy of the file system.

In a mount namespace of its own, each folder where users keep files gets an overlay whose changes end with the
process. All else becomes read-only. This needs Linux 5.12, and either root or user namespaces.
"""

from __future__ import annotations

import ctypes
import itertools
import os
import re
import stat
import struct
from collections.abc import Iterator
from dataclasses import dataclass

from .. import jobs

_OWN_FOLDERS, _NEW_MOUNTS, _NEW_USER = 0x200, 0x20000, 0x10000000
_BIND, _RECURSIVE, _PRIVATE = 0x1000, 0x4000, 0x40000
_MOUNT_SETATTR, _CURRENT_FOLDER, _WHOLE_TREE, _READ_ONLY = 442, -100, 0x8000, 1
_CAPABILITIES_VERSION = 0x20080522
# No script writes to these, and sockets and devices do not work through an overlay.
_SYSTEM = re.compile(r"/(boot|dev|etc|lib\w*|lost\+found|proc|run|s?bin|snap|sys|usr)")
_DEEPEST = 3
_libc = ctypes.CDLL(None, use_errno=True)
_descriptors: list[int] = []


@dataclass(frozen=True)
class RealMounts:
    """The mount namespace that shows the real files, which a confined fork server keeps for its children."""

    namespace: int
    root: int
    needs_user: bool

    def enter(self) -> None:
        _libc.unshare(_OWN_FOLDERS)  # from any thread that a library has started, or `setns` would refuse
        _check(_libc.setns(self.namespace, _NEW_MOUNTS), "leaving the fork server's mounts")
        os.fchdir(self.root)  # `setns` leaves a chroot
        os.chroot(".")


def _check(result: int, what: str) -> None:
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{what}: {os.strerror(ctypes.get_errno())}")


def _mount(source: str, target: str, kind: str, flags: int, options: str = "") -> None:
    source_, target_, kind_, options_ = map(os.fsencode, (source, target, kind, options))
    _check(_libc.mount(source_, target_, kind_, ctypes.c_ulong(flags), options_), f"mounting {target}")


def _set_read_only(path: str, read_only: bool, flags: int) -> int:
    attributes = struct.pack("QQQQ", *((_READ_ONLY, 0) if read_only else (0, _READ_ONLY)), 0, 0)
    size = ctypes.c_size_t(len(attributes))
    return int(_libc.syscall(_MOUNT_SETATTR, _CURRENT_FOLDER, os.fsencode(path), flags, attributes, size))


def _enter_namespace() -> bool:
    """Whether that took a user namespace."""
    user, group = os.geteuid(), os.getegid()
    needs_user = bool(_libc.unshare(_NEW_MOUNTS) < 0)
    if needs_user:
        _check(_libc.unshare(_NEW_USER | _NEW_MOUNTS), "making a user namespace")
        for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    _mount("none", "/", "", _RECURSIVE | _PRIVATE)
    return needs_user


def mount_points() -> list[str]:
    with open("/proc/self/mountinfo", errors="surrogateescape") as file:
        escaped = [line.split(" ")[4] for line in file]
    return [re.sub(r"\\(\d{3})", lambda match: chr(int(match[1], 8)), each) for each in escaped]


def is_whole(folder: str, mounts: list[str]) -> bool:
    """An overlay would hide a mount beneath its folder."""
    return not any(each.startswith(folder.rstrip("/") + "/") for each in mounts)


def _users_folders(top: str, mounts: list[str], depth: int = 0) -> Iterator[str]:
    if is_whole(top, mounts):
        yield top
    elif depth < _DEEPEST and os.access(top, os.R_OK | os.X_OK):
        for entry in list(os.scandir(top)):
            if entry.is_dir(follow_symlinks=False) and not _SYSTEM.fullmatch(entry.path):
                yield from _users_folders(entry.path, mounts, depth + 1)


def _held(path: str) -> str:
    """A name for the real file that stays good once a mount covers it, and that needs no escaping in an option."""
    _descriptors.append(os.open(path, os.O_PATH))
    return f"/proc/self/fd/{_descriptors[-1]}"


class _Overlays:
    """Mounts overlays, and keeps their layers in `home`."""

    def __init__(self, home: str, needs_user: bool) -> None:
        self._home, self._numbers = home, itertools.count()
        # Without `volatile` each run would end by syncing the disk.
        self._options = "volatile," + ("userxattr" if needs_user else "redirect_dir=on")

    def new_folder(self) -> str:
        path = f"{self._home}/layer{next(self._numbers)}"
        os.mkdir(path)
        return path

    def mount(self, lower: str, upper: str, target: str) -> None:
        layers = f"lowerdir={lower},upperdir={upper},workdir={self.new_folder()}"
        _mount("overlay", target, "overlay", 0, f"{layers},{self._options}")


def _home_of_layers(scratch: str) -> str:
    """In memory where that can hold an overlay's attributes: on disk, removing the layers takes 0.1 s a run."""
    home = f"{scratch}/layers"
    os.mkdir(home)
    _mount("tmpfs", home, "tmpfs", 0, "size=25%")
    try:
        os.setxattr(home, "user.trial", b"")
    except OSError:  # before Linux 6.6
        _check(_libc.umount(os.fsencode(home)), "unmounting")
    return _held(home)


def confine(scratch: str, confinement: jobs.Confinement, origin: RealMounts | None) -> None:
    """Confine a run. Raises OSError where the system does not allow it.

    A child of a confined server first goes back to the real files, since overlays can be stacked only two deep.
    """
    if origin:
        origin.enter()
        _descriptors.extend((origin.namespace, origin.root))  # so that the script does not inherit them
    needs_user = _enter_namespace() or bool(origin and origin.needs_user)
    _mount_private_copy(scratch, confinement, needs_user)
    if needs_user and os.geteuid():  # the namespace gave us root's rights over our own files
        _libc.capset(struct.pack("Ii", _CAPABILITIES_VERSION, 0), bytes(24))


def confine_server(scratch: str, confinement: jobs.Confinement) -> RealMounts:
    """Confine a fork server. It keeps the right to mount, which its children need."""
    needs_user = _enter_namespace()
    origin = RealMounts(os.open("/proc/self/ns/mnt", os.O_RDONLY), os.open("/", os.O_PATH), needs_user)
    origin.enter()  # where no child could, the server must not start
    _enter_namespace()
    _mount_private_copy(scratch, confinement, needs_user)
    return origin


def _mount_private_copy(scratch: str, confinement: jobs.Confinement, needs_user: bool) -> None:
    mounts = mount_points()
    layers = _Overlays(_home_of_layers(scratch), needs_user)
    real = {path: _held(path) for path in (scratch, *confinement.writable) if os.path.exists(path)}
    beside_stand_ins = _Overlays(real[scratch], needs_user)
    underlays = [(_held(folder), _held(stand_in), stand_in) for folder, stand_in in confinement.underlays]
    opened = [folder for folder in (*_users_folders("/", mounts), "/dev/shm") if _cover(layers, folder)]
    for path in sorted(real):
        _mount(real[path], path, "", _BIND | _RECURSIVE)
    for lower, upper, stand_in in underlays:
        beside_stand_ins.mount(lower, upper, stand_in)
    _check(_set_read_only("/", True, _WHOLE_TREE), "making the file system read-only")
    for path in (*opened, *real, *(stand_in for _, _, stand_in in underlays), "/proc"):
        _set_read_only(path, False, 0)  # refused for a mount that was read-only already
    while _descriptors:
        os.close(_descriptors.pop())


def _cover(overlays: _Overlays, folder: str) -> bool:
    """False for a file system that takes no overlay, which then stays read-only."""
    try:
        upper = overlays.new_folder()
        os.chmod(upper, stat.S_IMODE(os.stat(folder).st_mode) | stat.S_IRWXU)
        # An ordinary user cannot copy up a folder of root's that lies on the way to their own.
        parent = os.path.dirname(os.path.realpath(os.path.expanduser("~")))
        if parent.startswith(folder + "/"):
            os.makedirs(upper + parent[len(folder) :])
        overlays.mount(_held(folder), upper, folder)
    except OSError:
        return False
    return True
