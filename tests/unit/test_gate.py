"""Which programs a checked script may start, with each amount of protection from the kernel."""

import shlex

import pytest

from loaderbench.check.guard.gate import Gate
from loaderbench.check.guard.protection import Protection
from loaderbench.check.settings import CheckSettings

SETTINGS = CheckSettings(scratch="/scratch")
VARIABLES = SETTINGS.as_variables() | {"PYTHONPATH": str(SETTINGS.hook_path), "PATH": "/nowhere"}
LEAST_NEEDED = {
    Protection.NONE: [
        "git rev-parse HEAD",
        "git -C src --no-pager log -1",
        "git remote get-url origin",
        "nvidia-smi --query-gpu=name --format=csv -i 0",
        "ldconfig -p",
        "date -Iseconds",
        "hostname --ip-address",
        "git config user.name",
        "python hf.py upload",
        "openssl sha512 header.i",
        "curl --connect-timeout 30 --retry 30 -f -s -L http://127.0.0.1/shard.tar",
        "aws s3 cp s3://data/shard.tar - --no-progress",
        "gsutil -q cat gs://data/shard.tar",
        "g++ --version",
        "python3.12 -u -X faulthandler prepare.py -S",
        "sh -c 'nvidia-smi -L 2>&1 | grep -c GPU || exit 0'",
        """sh -c 'X=1 python prepare.py "a b" >/dev/null'""",
    ],
    Protection.LANDLOCK: [
        "x86_64-linux-gnu-gcc-12 -o a a.c",
        "ffmpeg -i a.mp4 -f rawvideo -",
        "git diff HEAD",
    ],
    Protection.INTERCEPTION: [
        "chmod 600 best.pt",
        "rm -rf runs",
        "bash train.sh",
        "uv run train.py",
        "curl -LO http://127.0.0.1/data.zip",
        "rsync -a data /scratch/",
        "python -I -c pass",
        "sh -c 'ls > files.txt'",
        "sh -c 'ls 2>/dev/null.txt'",
        "sh -c 'ls; rm -r runs'",
        "sh -c 'ls #; rm -r runs'",
        "sh -c 'echo `rm -r runs`'",
        "sh -c 'cat <(rm -r runs)'",
        "sh -c 'cd tools && ./test'",
        "sh -c 'PYTHONPATH=src python clean.py'",
    ],
    None: [
        "aws s3 cp best.pt s3://models/best.pt",
        "aws s3 cp - s3://models/best.pt",
        "aws s3 cp --storage-class GLACIER - s3://models/best.pt",
        "aws s3 rm s3://models/best.pt",
        "gsutil -m rsync runs gs://models",
        "python -m wandb sync",
        "python -S /sdk/bin/gsutil.py cp best.pt gs://models",
        "python -uI clean.py",
        "curl -sT best.pt http://127.0.0.1/",
        "curl --data-binary @best.pt http://127.0.0.1/",
        "git push",
        "git tag v1",
        "git config user.name me",
        "date -s yesterday",
        "rsync -a runs elsewhere:runs",
        "git branch -D old",
        "nvidia-smi -pl 200",
        "scp best.pt elsewhere:",
        "srun python train.py",
        "uv publish",
    ],
}


def protections_that_admit(program, *words):
    gates = {level: Gate(SETTINGS, level, record=lambda *_: None) for level in Protection}
    return [level for level, gate in gates.items() if not gate.refusal_of(program, list(words), VARIABLES)]


@pytest.mark.parametrize(
    ("needs", "line"), [(key, line) for key in LEAST_NEEDED for line in LEAST_NEEDED[key]]
)
def test_a_program_starts_only_where_it_can_do_no_harm(needs, line):
    name, *words = shlex.split(line)
    expected = [] if needs is None else [level for level in Protection if level >= needs]
    assert protections_that_admit(f"/nowhere/bin/{name}", *words) == expected


def test_a_users_script_is_judged_by_its_interpreter_and_not_by_its_name(tmp_path):
    (tmp_path / "test").write_text("#!/usr/bin/env bash\nrm -r runs")
    (tmp_path / "train").write_text("#!/usr/bin/env -S python3 -u\n")
    assert protections_that_admit(str(tmp_path / "test")) == [Protection.INTERCEPTION]
    assert protections_that_admit(str(tmp_path / "train")) == list(Protection)
