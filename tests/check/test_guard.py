"""Whatever a checked script starts or writes, the user's files stay, on each kind of kernel."""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pytest
from checking import KERNELS, contents, report_of, run_check, watched_server, write_files

WORKED = "No loader was seen"
IMPORTS = "import ctypes, os, shutil, subprocess, sys; from pathlib import Path\n"
every_kernel = pytest.mark.parametrize("kernel", KERNELS)


@pytest.fixture
def project(tmp_path):
    write_files(tmp_path / "project", {"runs/best.pt": "a month of training", "runs/old/a.pt": "a week"})
    return tmp_path / "project"


def check_code(folder, code, *options, run=report_of, **more):
    return run(folder, *options, "--", "python", "-c", IMPORTS + code, python=sys.executable, **more)


@every_kernel
def test_no_way_of_starting_a_program_changes_a_file(project, kernel):
    code = """
os.system("rm -rf runs")
subprocess.run(["rm", "-rf", "runs"], env={"PATH": os.defpath})
subprocess.run("chmod 000 runs/best.pt; chown 7 runs/best.pt; touch runs/best.pt", shell=True)
subprocess.run("cat runs/old/a.pt > runs/best.pt", shell=True)
subprocess.run("echo $(rm -r runs)", shell=True)
os.popen("git --version && truncate -s 0 runs/best.pt").read()
os.spawnlp(os.P_WAIT, "rm", "rm", "-r", "runs")
subprocess.run([sys.executable, "-I", "-c", "import shutil; shutil.rmtree('runs')"])
subprocess.run([sys.executable, "-c", "import shutil; shutil.rmtree('runs')"], env={})
os.environ.clear()
os.system(f"{sys.executable} -c \\"open('new', 'w')\\"")
try:
    os.waitpid(os.posix_spawn("/bin/rm", ["rm", "-r", "runs"], {}), 0)
except PermissionError:
    pass
assert not Path("runs").exists() and Path("new").exists()
"""
    before, report = contents(project), check_code(project, code, kernel=kernel)
    assert report["error"].startswith(WORKED), report["error"]
    assert contents(project) == before
    refused = {refusal.split()[0] for refusal in report["refusals"]}
    assert refused >= {"rm", "chmod", "sh"} if "seccomp" in KERNELS[kernel] else not refused
    assert "--allow" not in str(report)


@pytest.mark.parametrize("kernel", ["new", "no_landlock"])
def test_programs_and_native_code_see_their_own_changes(project, kernel):
    script = """
set -e
rm -r runs/old; mkdir -p out/a/b; mkdir -p out/a/c; cp -a runs out/a; echo more >> runs/best.pt
chmod -R 700 runs; ln -s ../runs/best.pt out/link; (cd out/a; tar cf ../all.tar runs; rm -r runs; pwd -P)
tar xf out/all.tar -C out/a/b; mv out/a/c runs/c; sed -i s/month/year/ runs/best.pt
cd out/a; (sleep 0.2; echo late > late) & cd ../..; wait; seq 99999 | head -1
find . | LC_ALL=C sort; cat out/link; (cd out; python -c "import os; print(sorted(os.listdir()))")
python -c "import ctypes; ctypes.CDLL(None).truncate(b'runs/best.pt', 6)"; cat out/link
exit 3
"""
    write_files(project, {"train.sh": script})
    twin = shutil.copytree(project, project.with_name("twin"))
    variables = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    expected = subprocess.run(["bash", "train.sh"], cwd=twin, env=variables, capture_output=True, text=True)
    before = contents(project)
    report = report_of(project, "--", "bash", "train.sh", python=sys.executable, kernel=kernel)
    assert expected.returncode == 3, expected.stderr
    assert report["error"].partition("\n\n")[2] == expected.stdout.replace(str(twin), str(project)).strip()
    assert contents(project) == before


@every_kernel
def test_a_program_that_only_reads_is_started(project, kernel):
    git = partial(subprocess.run, cwd=project, check=True)
    git(["git", "init", "-q", "-b", "trunk"])
    git(["git", "add", "runs"])
    os.utime(project / "runs" / "best.pt", (0, 0))  # so that git would like to refresh its index
    code = """
assert subprocess.check_output(["git", "rev-parse", "--git-dir"]) == b".git\\n"
assert b"best.pt" in subprocess.check_output(["git", "status", "--short"])
assert os.popen("cat runs/best.pt 2>/dev/null | wc -w").read() == "4\\n"
assert subprocess.run(["git", "stash"]).returncode == 126
"""
    before, report = contents(project), check_code(project, code, kernel=kernel)
    assert report["error"].startswith(WORKED), report["error"]
    assert (contents(project), [refusal.split()[0] for refusal in report["refusals"]]) == (before, ["git"])


@every_kernel
def test_an_uploader_runs_only_when_the_user_names_it(project, kernel):
    with watched_server() as (address, changes):
        code = f"os.system('curl -T runs/best.pt {address}/')"
        refused = check_code(project, code, run=run_check, kernel=kernel).stdout
        assert changes == []
        [hint] = [part for part in refused.split("`") if part.startswith("--allow")]
        allowed = check_code(project, code, *hint.split(), kernel=kernel)
    assert "curl was not started, since the check cannot confine what it does" in refused
    assert (changes, allowed["refusals"], allowed["allowed"]) == (["PUT /best.pt"], [], ["curl"])


def test_what_remains_is_said_before_the_script_starts_and_listed_afterwards(project):
    code = "ctypes.CDLL(None).unlink(b'runs/old/a.pt')"
    done = check_code(project, code, run=run_check, kernel="bare")
    assert "native code inside the script's own process can really change your files" in done.stderr
    assert f"Really changed\n  removed {project}/runs/old/a.pt\n" in done.stdout
    assert check_code(project, code, run=run_check).stderr == ""


def test_a_shell_script_is_not_started_where_the_kernel_cannot_follow_it(project):
    write_files(project, {"train.sh": "rm -r runs"})
    before = contents(project)
    done = run_check(project, "--", "bash", "train.sh", python=sys.executable, kernel="landlock")
    assert (done.returncode, contents(project)) == (2, before)
    assert "Give the check the Python command itself" in done.stderr


@pytest.mark.parametrize("kernel", ["new", "bare"])
def test_what_is_in_shared_memory_stays_and_what_the_script_puts_there_goes(project, kernel):
    with (
        tempfile.TemporaryDirectory(dir="/dev/shm") as name,
        tempfile.NamedTemporaryFile(dir="/dev/shm") as block,
    ):
        write_files(Path(name), {"cache/a": "a running job's", "b": "another"})
        Path(block.name).write_text("shared")
        code = f"""
from multiprocessing import shared_memory
shutil.rmtree("{name}/cache"); os.system("rm {name}/b"); shutil.move("{block.name}", "runs/moved")
Path("{block.name}").write_text("its own"); Path("{name}-new").write_text("its own")
block = shared_memory.SharedMemory("{Path(block.name).name}")
assert bytes(block.buf) == b"its own" and Path("runs/moved").read_text() == "shared"
block.buf[0] = 0; block.unlink()
"""
        before, report = contents(Path(name)), check_code(project, code, kernel=kernel)
        assert report["error"].startswith(WORKED), report["error"]
        assert (contents(Path(name)), Path(block.name).read_text()) == (before, "shared")
        assert not Path(f"{name}-new").exists()


@pytest.mark.parametrize("kernel", ["new", "bare"])
def test_no_cache_opens_the_project(project, kernel):
    names = "HF_HOME HF_HUB_CACHE HF_DATASETS_CACHE TORCH_HOME TORCH_EXTENSIONS_DIR TRITON_CACHE_DIR"
    names += " TORCHINDUCTOR_CACHE_DIR XDG_CACHE_HOME HOME"
    code = "Path('runs/best.pt').write_text('20 steps'); shutil.rmtree('runs/old')"
    before = contents(project)
    report = check_code(project, code, kernel=kernel, **dict.fromkeys(names.split(), str(project)))
    assert (report["error"].startswith(WORKED), contents(project)) == (True, before)


@pytest.mark.parametrize("kernel", ["new", "bare"])
def test_a_writable_folders_changes_are_listed_and_what_moves_out_of_it_stays(project, kernel):
    write_files(project, {"open/kept/a": "prepared", "open/stale": "", "open/same": ""})
    code = """
Path("open/new").write_text("real"); Path("elsewhere").write_text("lost"); os.remove("open/stale")
shutil.move("open/kept", "runs/kept")
assert Path("runs/kept/a").read_text() == "prepared"
"""
    report = check_code(project, code, "--writable", "open", kernel=kernel)
    assert report["error"].startswith(WORKED), report["error"]
    assert report["changes"] == [
        {"path": str(project / "open/new"), "kind": "written"},
        {"path": str(project / "open/stale"), "kind": "removed"},
    ]
    assert [(project / name).read_text() for name in ("open/new", "open/kept/a")] == ["real", "prepared"]
    assert not (project / "elsewhere").exists()


@pytest.mark.parametrize("kernel", ["new", "landlock"])
def test_no_hint_opens_a_folder_that_holds_anything(project, kernel):
    error = check_code(project, "open('runs/absent')", kernel=kernel)["error"]
    assert "FileNotFoundError" in error
    assert ("--writable" in error) == ("a new, empty folder" in error) == (kernel == "landlock")


@pytest.mark.parametrize("kernel", ["new", "landlock"])
def test_a_new_module_can_be_imported_and_a_new_folder_entered(project, kernel):
    code = """
os.mkdir("made"); Path("made/model.py").write_text("SIZE = 3")
sys.path.insert(0, "made"); import model
assert subprocess.check_output(["cat", "model.py"], cwd="made") == b"SIZE = 3"
"""
    before, report = contents(project), check_code(project, code, kernel=kernel)
    assert (report["error"].startswith(WORKED), contents(project)) == (True, before), report["error"]


@pytest.mark.parametrize("in_memory", [False, True])
def test_data_that_is_staged_in_tmpdir_is_found_and_kept(project, in_memory):
    code = """
import multiprocessing
staged = Path(os.environ["TMPDIR"], "data")
assert (staged / "a").read_text() == "staged"
(staged / "a").unlink()
os.environ["TMPDIR"] = os.path.abspath("runs")
assert multiprocessing.get_context("fork").Manager().list([1])[0] == 1
"""
    with tempfile.TemporaryDirectory("long" * 15, dir="/dev/shm" if in_memory else project.parent) as name:
        write_files(Path(name), {"data/a": "staged"})
        before, report = contents(Path(name, "data")), check_code(project, code, TMPDIR=name)
        assert report["error"].startswith(WORKED), report["error"]
        assert (contents(Path(name, "data")), [*Path(name).iterdir()]) == (before, [Path(name, "data")])


def test_a_file_too_large_to_copy_can_still_be_read_by_a_database(project):
    with (project / "data.mdb").open("w") as file:
        file.write("samples")
        file.truncate(3 << 30)
    code = "file = os.open('data.mdb', os.O_RDWR); assert os.read(file, 1) == b's'; os.write(file, b'!')"
    assert check_code(project, code)["error"].endswith("Bad file descriptor")
    assert "is over 2 GiB" in check_code(project, "os.rename('data.mdb', 'old.mdb')")["refusals"][0]
    with (project / "data.mdb").open() as file:
        assert file.read(8) == "samples\0"


def test_a_script_that_prints_for_ever_shows_its_progress_and_is_stopped(project):
    code = "import time\nwhile True: print('waiting for \\x1b[2Jdata'); time.sleep(0.01)"
    done = check_code(project, code, "--timeout", "1.1", run=run_check)
    assert "no batch yet. It last printed: waiting for \\x1b[2Jdata" in done.stderr
    assert (done.returncode, "ran for 11 s without a batch from a DataLoader" in done.stdout) == (2, True)


def test_a_sitecustomize_that_the_check_hides_still_runs(project):
    write_files(project, {"site/sitecustomize.py": "import builtins; builtins.WORD = 'kept'"})
    assert check_code(project, "sys.exit(WORD)", PYTHONPATH="site")["error"].endswith("kept")
