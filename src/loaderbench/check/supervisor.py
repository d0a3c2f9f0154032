"""Start the user's ranks under the guard and the hook, and leave no process behind."""

import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle
from pathlib import Path

from loaderbench.check import hook
from loaderbench.check.events import JOURNAL, read_events, record_event
from loaderbench.check.guard import gpu_driver, seccomp, setup
from loaderbench.check.guard.inherited import divert_open_files
from loaderbench.check.guard.interception import Interceptor
from loaderbench.check.guard.protection import Protection
from loaderbench.check.hook.factory import Factory, run_rank
from loaderbench.check.observations import Observations, read_observations
from loaderbench.check.output import OUTPUT, PROGRESS_S, ScriptProgress, last_lines
from loaderbench.check.settings import CheckSettings, inherited_settings
from loaderbench.check.watchdog import Ending, wait_for
from loaderbench.errors import UserError
from loaderbench.files import PACKAGE
from loaderbench.system import proctree
from loaderbench.system.scratch import memory_folder_of, remove_scratch, scratch_folder

Target = list[str] | Factory  # a command, or a function of this process
_FORK = multiprocessing.get_context("fork")


@dataclass(frozen=True)
class ObservedRun:
    seen: Observations
    ending: Ending
    detail: str  # the exit status, or the stacks
    guard_share: float
    output: str  # its last lines
    first_error: str  # the traceback of the first process that ended with one
    refusals: list[str]
    allowed: list[str]


def run(target: Target, ranks: int, settings: CheckSettings) -> ObservedRun:
    gpu_driver.make_device_files()
    with scratch_folder(Path(tempfile.gettempdir()).resolve()) as scratch:
        settings = replace(settings, scratch=str(scratch), memory_scratch=str(memory_folder_of(scratch)))
        _fill_scratch(settings)
        ours, theirs = _FORK.Pipe()
        start_method = multiprocessing.get_start_method(True)
        supervisor = _FORK.Process(
            target=_supervise, args=(target, ranks, settings, start_method, ours, theirs)
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # of forking beside a test runner's threads
            supervisor.start()
        theirs.close()
        try:
            progress = ScriptProgress(scratch)
            while not ours.poll(PROGRESS_S):
                progress.show()
            ending, detail, guard_share = ours.recv()
            if ending == "finished" and read_events(scratch, "crash"):
                ending, detail = "failed", "an error, though its command ended with status 0"
            return ObservedRun(
                seen=read_observations(scratch),
                ending=ending,
                detail=detail,
                guard_share=guard_share,
                output="\n".join(last_lines(scratch)),
                first_error=next(iter(read_events(scratch, "error")), "").strip(),
                refusals=read_events(scratch, "refusal"),
                allowed=read_events(scratch, "allowed"),
            )
        except EOFError:
            raise UserError("The check's own process was killed. Is the machine out of memory?") from None
        finally:
            ours.close()
            supervisor.join()


def _fill_scratch(settings: CheckSettings) -> None:
    settings.hook_path.mkdir()
    # The user's interpreter gets this one package, and nothing else of our environment.
    (settings.hook_path / PACKAGE.name).symlink_to(PACKAGE)
    (settings.hook_path / "sitecustomize.py").write_text(hook.SITECUSTOMIZE)
    for name in (OUTPUT, JOURNAL):
        (settings.folder / name).touch()
    setup.make_folders(settings)


def _supervise(
    target: Target,
    ranks: int,
    settings: CheckSettings,
    start_method: str | None,
    hosts_end: Connection,
    host: Connection,
) -> None:
    """Run in a process of its own, which ends the ranks however the host ends."""
    hosts_end.close()
    os.setsid()
    proctree.adopt_orphans()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(1))
    python_path = settings.path_with_hook(os.environ.get("PYTHONPATH", ""))
    os.environ.update(setup.private_variables(settings), **settings.as_variables())
    os.environ.update(PYTHONPATH=python_path, PYTHONUNBUFFERED="1")
    start = partial(_execute, target) if isinstance(target, list) else partial(_call, target, start_method)
    group = _group_variables(ranks, settings.nodes) if ranks > 1 or settings.is_factory else None
    listeners, to_supervisor = _FORK.Pipe()
    processes = [
        _FORK.Process(target=_be_rank, args=(start, settings, group, rank, to_supervisor))
        for rank in range(ranks)
    ]
    try:
        for process in processes:
            process.start()
        to_supervisor.close()
        if settings.protection == Protection.INTERCEPTION:  # its threads begin after the last fork
            interceptor = _make_interceptor(settings)
            for _ in processes:
                interceptor.serve(recv_handle(listeners))
        result = wait_for(processes, settings, host)
    finally:
        proctree.kill_descendants(os.getpid())
    if not host.poll():
        host.send(result)
        host.poll(None)
    remove_scratch(settings.folder)


def _make_interceptor(settings: CheckSettings) -> Interceptor:
    gate = setup.gate_of(settings, Protection.INTERCEPTION)
    return Interceptor(setup.shadow_of(settings), gate, partial(record_event, settings.folder, "refusal"))


def _group_variables(ranks: int, nodes: int) -> dict[str, str]:
    """Return what torchrun would set alike for all ranks."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        variables = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(server.getsockname()[1])}
    defaults = {"GLOO_SOCKET_IFNAME": "lo"} | ({"OMP_NUM_THREADS": "1"} if ranks > 1 else {})
    variables |= {name: os.environ.get(name, value) for name, value in defaults.items()}
    sizes = {"WORLD_SIZE": ranks, "LOCAL_WORLD_SIZE": ranks // nodes, "GROUP_WORLD_SIZE": nodes}
    return variables | {name: str(size) for name, size in sizes.items()}


def _be_rank(
    start: Callable[[], None],
    settings: CheckSettings,
    group: dict[str, str] | None,
    rank: int,
    supervisor: Connection,
) -> None:
    if group:
        node, local_rank = divmod(rank, int(group["LOCAL_WORLD_SIZE"]))
        os.environ.update(group, RANK=str(rank), LOCAL_RANK=str(local_rank), GROUP_RANK=str(node))
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    output = os.open(settings.folder / OUTPUT, os.O_WRONLY | os.O_APPEND)
    for handle in (1, 2):
        os.dup2(output, handle)
    sys.stdout = sys.stderr = os.fdopen(output, "w", buffering=1, errors="backslashreplace")
    setup.refuse_real_writes(settings)
    if settings.protection == Protection.INTERCEPTION:
        listener = seccomp.hold_file_calls()
        send_handle(supervisor, listener, os.getppid())
        os.close(listener)
    supervisor.close()
    start()


def _execute(command: list[str]) -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and a shell's pipes need it
    try:
        os.execvp(command[0], command)
    except OSError as error:
        sys.exit(f"{command[0]} cannot be run: {error.strerror}.")


def _call(factory: Factory, start_method: str | None) -> None:
    """Check a function in a copy of the process that has it, which also serves for a lambda."""
    # What multiprocessing has set up so far lies outside the guard, or would start workers without the hook.
    tempfile.tempdir, sys.dont_write_bytecode = None, True
    if forkserver := sys.modules.get("multiprocessing.forkserver"):
        forkserver._forkserver.__init__()
    multiprocessing.set_start_method(start_method, force=True)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)  # OpenMP's threads did not survive the fork
        if torch.distributed.is_initialized():
            sys.exit("This process is in a process group already. Call `check_loader` outside one.")
    hook.install()
    divert_open_files(setup.shadow_of(inherited_settings()))
    if inherited_settings().is_factory:
        run_rank(lambda: factory)
    else:
        factory()
