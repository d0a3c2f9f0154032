"""No name can steer the terminal that a command writes to."""

import logging
import subprocess
import sys

import pytest
from layouts import pets, write

from loaderbench import logs
from loaderbench.check.report import Finding, Report, SeenLoader
from loaderbench.terminal import text_table

JPEG = pets(1)[0].file()
NAME, SPELT = "a\x1b[2J\x7f\x9b\u202e\u2066\rb", r"a\x1b[2J\x7f\x9b\u202e\u2066\rb"


def output_of(*words):
    done = subprocess.run([sys.executable, *words], capture_output=True, check=False)
    return (done.stdout + done.stderr).decode()


def is_harmless(text):
    return text.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("files", "options"),
    [
        ({f"{NAME}/1.jpg": JPEG, "dog/1.jpg": JPEG}, []),
        ({f"{NAME}.jpg": b"damaged"}, []),
        ({f"{NAME}.zip": b"PK"}, []),
        ({f"{NAME}/1.jpg": JPEG, "dog/1.jpg": JPEG}, ["--json"]),
    ],
)
def test_inspect_spells_them_out_in_its_answer_and_its_errors(tmp_path, files, options):
    code = "from loaderbench.cli import main; main()"
    output = output_of("-c", code, "inspect", str(write(tmp_path, files)), *options)
    assert is_harmless(output)
    assert (r"a\u001b[2J\u007f" if options else SPELT) in output


def test_a_run_spells_out_what_its_jobs_print():
    code = "import sys; from loaderbench.jobs.output.display import Display; display = Display()\n"
    code += "print(sys.argv[1], file=sys.stderr); display.close()"
    assert output_of("-c", code, NAME) == f"{SPELT}\n"


def test_a_jobs_log_and_the_status_spell_them_out(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(logger := logging.getLogger("loaderbench"), "handlers", [])
    logs.log_to_file(tmp_path / "log")
    logger.warning(f"Skipped:\n{NAME}")
    logger.handlers[0].close()
    assert (tmp_path / "log").read_text().endswith(f"Skipped:\n{SPELT}\n")
    logs.show_beside_bar(NAME)
    assert capsys.readouterr().err == f"{logs.STATUS_MARK}{SPELT}\n"


def test_tables_and_the_checks_report_spell_them_out():
    assert text_table(["name"], [[NAME]]) == f"name\n{SPELT}"
    loader = SeenLoader(NAME, NAME, "training", 1, 0, 1, 1)
    text = str(
        Report([Finding("missing", "fault", NAME, "", NAME, "training")], loaders=[loader], error=NAME)
    )
    assert is_harmless(text) and text.count(SPELT) == 3


def test_ordinary_names_stay_as_they_are():
    assert logs.printable(name := "犬\u3000🐕\u200d🦺 café 9\u202fAM") == name
