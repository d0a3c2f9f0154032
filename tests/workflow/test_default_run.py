"""What a run without a config file plans."""

from collections import Counter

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
    folder.configure(device="auto", passes=2, min_timed_s=2, repetitions=2, datasets=HALF)
    assert {planned.control for planned in controls} < folder.planned_records()


def test_it_takes_half_the_data_unless_its_folder_was_begun_with_all(folder):
    folder.config_file = PROJECT / "config" / "config.yaml"
    full = folder.plan("fig2")
    folder.config_file = None
    assert next(iter(full.by_record)) not in folder.run("-n", "fig2")
    write_json(folder.path / "results" / "quick" / "plan.json", full.model_dump(mode="json"))
    output = folder.run("-n", "fig2")
    assert all(key in output for key in full.by_record)
