"""The stored form of one repetition of a cell or a ceiling. Standard library only.

This is today's format. `plan/stored/upgrade.py` brings earlier ones into it as they are read.
"""

from typing import Any, Literal, NotRequired, TypeAlias, TypedDict

FORMAT_VERSION = 2

Status: TypeAlias = Literal["ok", "invalid", "unsupported", "unavailable", "failed", "timeout"]
UNFINISHED: tuple[Status, ...] = ("unavailable", "failed", "timeout")


class Pass(TypedDict):
    """One rank's batches, a list entry each.

    Times are seconds since the first rank began set-up, without those for which the host stopped the loader.
    """

    start: float
    epoch: list[int]
    size: list[int]
    requested: list[float]
    arrived: list[float]
    ended: list[float]


def seconds_of(ranks: list[Pass]) -> float:
    """Return how long a pass took, from the first rank's start to the last rank's end."""
    ends = [when for timed in ranks for when in (timed["start"], *timed["ended"][-1:])]
    return max(ends) - min(timed["start"] for timed in ranks)


class RankTimings(TypedDict):
    setup_s: float
    warmup: Pass | None
    timed: Pass  # the first of the passes that count


class Traffic(TypedDict):
    bytes_fetched: int
    requests: int


class TrafficByPhase(TypedDict):
    setup: Traffic
    epochs: list[Traffic]  # of the timed pass


class PassCosts(TypedDict):
    cpu_s: float | None
    other_cpu_s: float
    server_cpu_s: NotRequired[float]
    link_cpu_s: NotRequired[float]


class TimedPass(TypedDict):
    started_at: str
    ended_at: str
    ranks: list[Pass]
    counted: bool  # towards the repetition's figures
    disturbance: str  # its cause, if there was one
    yardstick_per_s: float | None  # None if the pass was not sliced
    yardstick_alone_per_s: float | None  # on one core, times the count of cores
    other_cores: float
    costs: PassCosts
    traffic: list[Traffic] | None  # for each epoch


class CellAxes(TypedDict):
    dataset: str
    library: str
    storage: str
    batch_size: int
    workers: int
    ranks: int
    filtered: bool
    consumer: str
    start: str
    epochs: int
    max_seconds: float | None
    tuning: str
    decoder: str
    resume: bool


class Machine(TypedDict):
    cpu: str
    cores: int
    memory_bytes: int
    system: str


class Conversion(TypedDict, total=False):
    convert_s: float
    stored_bytes: int
    files: int


class DataFacts(Conversion):
    provenance: str
    format: str
    copy: str
    count: NotRequired[int]
    store_format: NotRequired[str | None]


class StorageFacts(TypedDict):
    """The storage's settings from the config, which depend on its kind, and what the job found."""

    kind: Literal["local", "minio", "s3"]
    file_system: NotRequired[str | None]
    measured_rtt_ms: NotRequired[float | None]


class LoaderSettings(TypedDict):
    options: dict[str, Any]
    workers_mean: str
    steps: list[dict[str, Any]]  # each step's fields, and its class as `step`
    filter: list[str] | None
    device: str
    pins: list[str]


class RankFacts(TypedDict):
    """What a rank found when it started, with `auto` resolved."""

    device: str
    consumer: str
    gpu: str | None
    gpus: int
    backend: str | None
    threads: dict[str, str]
    import_s: float
    reused_code: NotRequired[bool]  # whether earlier jobs had left compiled code


class RunFacts(RankFacts):
    evicted: bool | None
    idle_workers: int | None


class Checks(TypedDict):
    checked: Literal["full", "partial"]
    unchecked: str
    epoch_samples: int
    repeated: int
    dropped: int
    shuffle_score: float | None
    images_checked: int
    fixed_parts: bool | None  # whether each rank got the same samples in every epoch
    copying_s: NotRequired[float]  # what keeping the evidence took of a pass
    fault: NotRequired[str]  # in brief, if its workload words it so
    remark: NotRequired[str]


class Resumed(TypedDict):
    """Describes an epoch that was resumed twice, in new processes. The first three are of the first time."""

    batches_before: int  # on each rank
    state_bytes: int
    first_batch_s: float | None  # from the start of the new set-up, on the slowest rank
    repeated: int
    missing: int


class Verdict(TypedDict):
    guarantee: str
    outcome: Literal["holds", "fails", "refuses", "unsupported"]
    evidence: str


class GuaranteeCosts(TypedDict, total=False):
    first_batch_s: float | None  # these three count from the start of set-up, on the slowest rank
    resume_early_s: float | None
    resume_late_s: float | None
    state_bytes: int  # of all ranks
    shuffle_score: float | None
    padded_share: float
    dropped_share: float | None
    tokens_per_s: float | None


class Costs(PassCosts):
    peak_pss_bytes: int | None
    peak_shm_bytes: int | None


class KeyParts(TypedDict):
    """The parts of a record's key that the rest of the record does not state."""

    method: int
    adapter_version: int
    adapter: str
    environment: str
    samples: str
    edited: list[str]  # the parts of loaderbench whose source had changed without a new version


class Dependencies(TypedDict):
    """What a result depends on that its name does not cover. A change here makes it stale."""

    files: dict[str, str]  # the user's files that were imported, each with its SHA-256
    origins: list[str]  # the plugin, transform or interpreter that imported them
    thread_limits: dict[str, str]  # the user's variables, such as RAYON_NUM_THREADS
    variables: NotRequired[dict[str, str]]  # those that tune a library, such as LD_PRELOAD


class Stored(TypedDict):
    """What records and ceilings share."""

    format_version: int
    revision: int  # of the method
    status: Status
    reason: str
    machine: Machine
    dependencies: NotRequired[Dependencies]  # read them through `StoredDependencies`
    gpu_expected: bool | None  # whether its job was known to get a GPU; None if that was not noted


class Record(Stored):
    cell: CellAxes
    repetition: int
    started_at: str
    ended_at: str
    identity: NotRequired[KeyParts]
    data: DataFacts
    storage: StorageFacts
    settings: LoaderSettings
    # The rest is there when the loader ran to the end.
    run: NotRequired[RunFacts]
    versions: NotRequired[dict[str, str]]  # of the library, Python and the shared packages
    timings: NotRequired[list[RankTimings]]
    checks: NotRequired[Checks]
    costs: NotRequired[Costs]
    traffic: NotRequired[TrafficByPhase | None]
    passes: NotRequired[list[TimedPass]]
    yardstick: NotRequired[str | None]  # what it ran on
    resumed: NotRequired[Resumed]
    # A loader that is not raced has these in place of all but `versions`.
    guarantees: NotRequired[list[Verdict]]
    guarantee_costs: NotRequired[GuaranteeCosts]


class Ceiling(Stored):
    ceiling: str  # `read` or `decode`
    method: int
    samples_per_s: NotRequired[float]
    yardstick_per_s: NotRequired[float | None]
    yardstick_alone_per_s: NotRequired[float | None]
    busy_cores: NotRequired[float]
    yardstick: NotRequired[str]
    disturbed: NotRequired[bool]


class CellError(Exception):
    """A cell cannot be measured. That is a result, not a fault of the run."""

    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(status, reason)
        self.status = status
        self.reason = reason
