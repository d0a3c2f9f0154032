"""What a run without a config file plans."""

from collections import Counter

import pytest

from loaderbench.config.yaml_files import read_yaml
from loaderbench.files import PROJECT, write_json

HALF = {"random": {"count": 1000}, "coco": {"limit": 150}}


def test_a_large_run_of_one_repetition_repeats_a_few_cells_of_each_kind(folder):
    folder.config_file = PROJECT / "config" / "quick.yaml"
    controls = [planned for planned in folder.plan().cells if planned.control]
    assert Counter((planned.cell.start, planned.cell.consumer == "h100") for planned in controls) == {
        ("warm", False): 4,
        ("warm", True): 1,
        ("cold", False): 2,
    }
    assert not any(planned.control for planned in folder.plan("fig7").cells)
    # Raising `repetitions` then finds them measured.
    folder.configure(device="auto", repetitions=2, **read_yaml(folder.config_file))
    assert {planned.control for planned in controls} < folder.planned_records()


@pytest.mark.parametrize("size", [{"passes": 3}, {"passes": 2, "datasets": HALF}], ids=["full", "half"])
def test_a_folder_keeps_the_size_at_which_it_was_begun(folder, size):
    full = folder.configure(name="quick", device="auto", min_timed_s=2, **size).plan("fig8")
    folder.config_file = None
    assert next(iter(full.by_record)) not in folder.run("-n", "fig8")
    write_json(folder.path / "results" / "quick" / "plan.json", full.model_dump(mode="json"))
    output = folder.run("-n", "fig8")
    assert all(key in output for key in full.by_record)
