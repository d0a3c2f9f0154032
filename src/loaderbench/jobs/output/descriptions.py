"""What each target and job does, in a line for Snakemake's listings and for the job's log."""

from loaderbench.config.cells import Cell, describe_cell
from loaderbench.config.figures import APPENDIX, FIGURE_TITLES
from loaderbench.plan.plan import Plan, PlannedCell
from loaderbench.terminal import format_count, text_table


def describe_experiments(experiments: dict[str, list[Cell]]) -> str:
    rows = [(name, _describe_experiment(name, cells)) for name, cells in experiments.items()]
    return "\n" + text_table(["Experiment", "What it does"], rows)


def _describe_experiment(name: str, cells: list[Cell]) -> str:
    """Say what an experiment's target draws."""
    if not cells:
        return "This experiment has no cells under this config."
    subject = FIGURE_TITLES.get(name, "The paper's appendix" if name == APPENDIX else "Your experiment")
    datasets = ", ".join(dict.fromkeys(cell.dataset for cell in cells))
    return f"{subject}. Measures and draws {format_count(len(cells), 'cell')} of {datasets}."


def describe_job(plan: Plan, rule: str, *keys: str) -> str:
    """Say what one job of a rule does."""

    def copy_of(planned: PlannedCell) -> str:
        return f"{planned.cell.dataset} as {plan.adapter_of(planned.cell).format}"

    match rule, keys:
        case "ingest", [key]:
            return f"Ingest {plan.dataset_of(key)}"
        case "convert", [key]:
            return f"Write {copy_of(plan.readers_of(key)[0])}"
        case "upload", [key]:
            return f"Upload {copy_of(plan.by_upload[key])} to {plan.by_upload[key].cell.storage}"
        case "measure", [key]:
            planned, repetition = plan.by_record[key]
            return f"Measure {describe_cell(dict(planned.cell))}, repetition {repetition}"
        case "ceiling", [key]:
            kind, [planned, *_] = plan.by_ceiling[key]
            cell = planned.cell
            if kind == "decode":
                return f"Measure decoding alone: {cell.dataset}"
            return f"Measure reading alone: {copy_of(planned)}, {cell.storage}, {cell.start} start"
    return " ".join(["Run", rule, *keys])
