"""Run `loaderbench check` in a folder of small scripts."""

import contextlib
import http.server
import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

from support import Folder

from loaderbench.files import PACKAGE
from loaderbench.harness.install.environments import Environment

SCRIPTS = Path(__file__).parent / "check" / "scripts"
QUICK_START = {"PYTHONPATH": str(SCRIPTS.with_name("quick_start"))}
PACKAGES = (
    *("datasets==5.0.0", "torchdata==0.11.0", "pyarrow==25.0.1", "albumentations==2.0.8", "timm==1.0.32"),
    *("lightning==2.6.6", "transformers==5.24.1", "accelerate==1.16.0", "tokenizers==0.23.3"),
    *("wandb==0.32.0", "mlflow-skinny==3.19.0", "numpy==1.26.4", "trl==1.21.0", "grain==0.2.19"),
    *("gcsfs==2026.6.0", "adlfs==2026.8.0", "obstore==0.12.1", "awscli==1.46.3", "pytest"),
)
OFFLINE = {"HF_HUB_OFFLINE": "1", "GLOO_SOCKET_IFNAME": "lo", "NO_ALBUMENTATIONS_UPDATE": "1"}
# What each kind of kernel lacks. The first is this machine's own.
KERNELS = {
    "new": "",
    "no_landlock": "landlock,namespaces",
    "landlock": "seccomp",
    "bare": "seccomp,landlock,namespaces",
}


def python_of(library="pytorch"):
    return os.environ.get("LOADERBENCH_CHECK_PYTHON") or str(Environment.from_lock(library).ensure())


def frameworks_python():
    return str(Environment.from_lock("pytorch", requirements=PACKAGES).ensure())


def copy_scripts(folder):
    shutil.copytree(SCRIPTS, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    return folder


def run_check(folder, *arguments, python=None, kernel="new", wrapper=(), **variables):
    command = [*wrapper, *Folder.COMMAND, "check", "--python", python or python_of(), *arguments]
    if KERNELS[kernel]:
        command = [sys.executable, SCRIPTS.parent / "older_kernel.py", KERNELS[kernel], *command]
    variables = os.environ | QUICK_START | variables
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def report_of(folder, *arguments, **options):
    """Return the JSON report, after checking that the exit status agrees with it."""
    done = run_check(folder, "--json", *arguments, **options)
    report = json.loads(done.stdout)
    assert done.returncode == (1 if kinds(report) else 2 if report["error"] else 0)
    return report


def kinds(report, severity="fault"):
    assert "findings" in report, report["error"]
    return {finding["kind"] for finding in report["findings"] if finding["severity"] == severity}


def finding_of(report, kind):
    """Return the evidence and the fix of the first fault of a kind, or else of its first note."""
    found = [one for one in report["findings"] if one["kind"] == kind]
    return "{evidence} {fix}".format(**min(found, key=lambda one: one["severity"]))


@contextlib.contextmanager
def checker(module, folder=SCRIPTS, python=None, variables=(), **usual):
    """Yield a function that calls `check_loader` on a case, in a process that has imported its module."""
    path = os.pathsep.join(map(str, [PACKAGE.parent, folder]))
    variables = os.environ | {"PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": "1"} | dict(variables)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [python or python_of(), "-c", (SCRIPTS / "driver.py").read_text(), module]
    with subprocess.Popen(command, cwd=folder, env=variables, **pipes) as process:

        def check(name, faulty=None, method="fork", **options):
            print(json.dumps([name, faulty, method, usual | options]), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield check


def contents(folder):
    """Return all that a folder holds, with the modes, owners and times."""
    statuses = {path: path.lstat() for path in [folder, *sorted(folder.rglob("*"))]}
    return {
        path: (status.st_mode, status.st_uid, status.st_mtime_ns, path.is_file() and path.read_bytes())
        for path, status in statuses.items()
    }


def write_files(folder, texts):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@contextlib.contextmanager
def watched_server():
    """Yield the address of a server that has one object under every name, and the changes asked of it."""
    changes = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            self.send_header("Content-Length", "7")
            self.send_header("Last-Modified", self.date_time_string())
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(b"samples")

        def do_PUT(self):
            changes.append(f"{self.command} {self.path}")
            self.send_error(403)

        do_POST = do_PATCH = do_DELETE = do_PUT

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", changes
        server.shutdown()
