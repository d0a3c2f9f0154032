"""Answer the system calls of a script's native code and programs, so that they too see the shadow.

Each handler returns the call's result, or None if the kernel may carry the call out as it is.
"""

import ctypes
import errno
import os
import posix
import stat
import threading
import traceback
from collections.abc import Callable

from loaderbench.check.guard import seccomp
from loaderbench.check.guard.callers import Callers
from loaderbench.check.guard.gate import Gate
from loaderbench.check.guard.kernel import system_call
from loaderbench.check.guard.listings import Listings
from loaderbench.check.guard.operations import WRITING_FLAGS, Operations, follows_links
from loaderbench.check.guard.protection import PROBE
from loaderbench.check.guard.seccomp import Call
from loaderbench.check.guard.shadow import ResolvedPath, Shadow, TooLargeToCopy, failure
from loaderbench.check.guard.syscalls import AT_REMOVEDIR, AT_SYMLINK_NOFOLLOW

# A look-up on a network disk is slow, and must not hold up the other workers.
THREADS = 8
RENAME_NOREPLACE, TIMES_BYTES = 1, 32


def _is_really_written(place: ResolvedPath) -> bool:
    return place.is_open and not place.is_diverted


class Interceptor:
    def __init__(self, shadow: Shadow, gate: Gate, record_refusal: Callable[[str], None]) -> None:
        self._shadow, self._gate, self._record_refusal = shadow, gate, record_refusal
        self._operations = Operations(shadow)
        self._callers = Callers(shadow)
        self._listings = Listings(shadow)

    def serve(self, listener: int) -> None:
        """Answer a listener's calls from now on, in the background."""
        for _ in range(THREADS):
            threading.Thread(target=self._answer_all, args=(listener,), daemon=True).start()

    def _answer_all(self, listener: int) -> None:
        for call in seccomp.calls_on(listener):
            try:
                result = getattr(self, call.syscall.handler)(call)
            except TooLargeToCopy as error:
                self._record_refusal(
                    f"{error.filename} is over 2 GiB, too large for the check to rename or update."
                )
                result = -errno.EACCES
            except OSError as error:
                result = -(error.errno or errno.EIO)
            except Exception:  # a fault of ours must neither hang the script nor let the call through
                traceback.print_exc()
                result = -errno.EIO
            call.answer(result)

    def _place(self, call: Call, argument: str = "path", *, changes: bool = True) -> ResolvedPath:
        follow = call.syscall.follows_links and not call.arguments.get("options", 0) & AT_SYMLINK_NOFOLLOW
        if call.syscall.handler == "open":
            follow = follows_links(call.arguments.get("flags", 0))
        path = self._callers.path_of(call, argument)
        if changes and follow and (location := self._callers.behind_own_link(call, path)):
            place = self._shadow.find(location)
            return place if place.is_open else place._replace(is_diverted=True)
        return self._shadow.find(path, follow=follow)

    def _repeat(self, call: Call, path: str, **buffers: object) -> int:
        """Make the same call in this process, on another path."""
        arguments = call.arguments | {"path": os.fsencode(path)} | buffers
        return system_call(call.syscall.number, *arguments.values())

    def open(self, call: Call) -> int | None:
        flags = call.arguments.get("flags", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        writes = bool(flags & WRITING_FLAGS)
        place = self._place(call, changes=writes)
        if place.path == PROBE:
            return call.give_file(os.open(os.devnull, os.O_RDONLY), flags)
        if _is_really_written(place) or (place.is_untouched and not writes):
            return None
        self._listings.forget(call.thread, place.path)
        # The kernel hands over no handle that is only a path.
        usable_flags = flags & ~os.O_PATH
        try:
            handle = self._operations.open(place.path or "/", usable_flags, call.arguments["mode"] & 0o7777)
        except TooLargeToCopy:  # so large a file is a data set, which a database opens for update by habit
            handle = os.open(place.path, os.O_RDONLY)
        return call.give_file(handle, flags)

    def look(self, call: Call) -> int | None:
        if (place := self._place(call, changes=False)).is_untouched:
            return None
        if not call.syscall.output_bytes:
            return self._repeat(call, self._shadow.for_reading(place))
        output = ctypes.create_string_buffer(call.syscall.output_bytes)
        self._repeat(call, self._shadow.for_reading(place), output=output)
        call.write_output(output.raw)
        return 0

    def read_link(self, call: Call) -> int | None:
        if not call.text("path") or (place := self._place(call, changes=False)).is_untouched:
            return None
        target = os.fsencode(os.readlink(self._shadow.for_reading(place)))
        return call.write_output(target[: call.arguments["size"]])

    def list_folder(self, call: Call) -> int | None:
        return self._listings.answer(call)

    def tell_working_folder(self, call: Call) -> int | None:
        location = self._callers.working_folder(call.thread)
        if (path := self._shadow.as_real(location)) == location:
            return None
        content = os.fsencode(path) + b"\0"
        return call.write_output(content) if len(content) <= call.arguments["size"] else -errno.ERANGE

    def change_working_folder(self, call: Call) -> int | None:
        if path := call.text("path"):
            place = self._place(call, changes=False)
            if not stat.S_ISDIR(mode := self._shadow.mode_of(place)):
                raise failure(errno.ENOTDIR if mode else errno.ENOENT, path)
            location = self._shadow.for_reading(place)
            if path != location and (place.is_diverted or location != (place.path or "/")):
                self._callers.pretend_to_enter(call.thread, place.path)
                return 0
        self._callers.stop_pretending(call.thread)
        return None

    def _change(self, call: Call, operation: Callable[[str], object]) -> int | None:
        if _is_really_written(place := self._place(call)):
            return None
        operation(place.path or "/")
        return 0

    def make_folder(self, call: Call) -> int | None:
        return self._change(
            call, lambda path: self._operations.make(posix.mkdir, path, call.arguments["mode"])
        )

    def make_node(self, call: Call) -> int | None:
        return self._change(
            call, lambda path: self._operations.make(posix.mknod, path, call.arguments["mode"])
        )

    def make_symlink(self, call: Call) -> int | None:
        return self._change(call, lambda path: self._operations.symlink(call.text("text"), path))

    def truncate(self, call: Call) -> int | None:
        return self._change(call, lambda path: self._operations.truncate(path, call.arguments["length"]))

    def remove(self, call: Call) -> int | None:
        is_folder = call.syscall.name == "rmdir" or bool(call.arguments.get("options", 0) & AT_REMOVEDIR)
        return self._change(call, lambda path: self._operations.remove(is_folder, path))

    def make_link(self, call: Call) -> int | None:
        source, target = self._place(call), self._place(call, "target")
        if _is_really_written(source) and _is_really_written(target):
            return None
        self._operations.link(source.path, target.path)
        return 0

    def rename(self, call: Call) -> int | None:
        source, target = self._place(call), self._place(call, "target")
        if _is_really_written(source) and _is_really_written(target):
            return None
        flags = call.arguments.get("flags", 0)
        if flags & ~RENAME_NOREPLACE:
            return -errno.EINVAL  # as on a file system that cannot exchange two files
        if flags and self._shadow.mode_of(target):
            return -errno.EEXIST
        self._operations.rename(source.path, target.path)
        return 0

    def set_metadata(self, call: Call) -> int | None:
        if not call.text("path"):
            return None if self._shadow.may_change(self._callers.folder_of(call)) else 0
        address = call.arguments.get("times")
        times = {"times": call.read(address, TIMES_BYTES)} if address else {}

        def repeat(path: str, **_: bool) -> None:
            self._repeat(call, path, **times)

        # `_change` has followed the links that the call follows.
        return self._change(
            call, lambda path: self._operations.set_metadata(repeat, path, follow_symlinks=False)
        )

    def read_attributes(self, call: Call) -> int | None:
        """Answer for the shadow as a file system without extended attributes does."""
        return None if self._place(call, changes=False).is_untouched else -errno.ENOTSUP

    def set_attributes(self, call: Call) -> int | None:
        if call.text("path"):
            return None if _is_really_written(self._place(call)) else -errno.ENOTSUP
        return None if self._shadow.may_change(self._callers.folder_of(call)) else -errno.ENOTSUP

    def execute(self, call: Call) -> int | None:
        path = self._callers.path_of(call) or self._callers.folder_of(call)
        program = self._callers.behind_own_link(call, path) or self._shadow.as_real(path)
        if not self._shadow.mode_of(place := self._shadow.find(program)):
            return -errno.ENOENT  # the caller is going through its PATH
        if not place.is_untouched:  # the kernel would run another file than the one that the script means
            self._record_refusal(
                f"{place.path} was not started, since its path leads through the script's own new files. "
                "Name a program that exists already, by its absolute path."
            )
            return -errno.EACCES
        variables = dict(text.partition("=")[::2] for text in call.texts("variables"))
        return -errno.EPERM if self._gate.refusal_of(program, call.texts("words")[1:], variables) else None
