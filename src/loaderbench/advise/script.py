"""Write the text of use_loader.py, which gives the timed modules the user's data and settings."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from loaderbench.advise.choice import Setup
from loaderbench.advise.question import BASELINE, Question
from loaderbench.api import Cutout, Flip, Function, Normalize, RandomResizedCrop, S3Access
from loaderbench.config.dataset_bases import FileSettings
from loaderbench.datasets.archives import ArchiveTree
from loaderbench.datasets.finding import PACKED_KINDS
from loaderbench.datasets.inspection import FoundDataset
from loaderbench.files import user_path
from loaderbench.harness.install.environments import LOCKS
from loaderbench.libraries import built_in
from loaderbench.libraries.shared.loose_files import LooseFiles
from loaderbench.system.machine import visible_gpus

TEMPLATE = Path(__file__).with_name("use_loader.py.jinja")
KEYWORDS = {RandomResizedCrop: "crop=random_crop", Flip: "flip={0.probability}", Cutout: "cutout={0.size}"}
CALLS = {Normalize: "Normalize(MEAN, STD)", Flip: "Flip()", Cutout: "Cutout()"}


class Store(NamedTuple):
    place: str  # empty for a folder beside the script
    access: S3Access | None = None


EXAMPLE_STORE = Store("s3://your-bucket/loaderbench", S3Access(None, "us-east-1"))


@dataclass(frozen=True)
class Script:
    question: Question
    setup: Setup
    has_avif: bool = False

    @property
    def _settings(self) -> FileSettings:
        return self.question.found.settings

    @property
    def _reads_bucket(self) -> bool:
        return self._settings.is_remote and not needs_copies(self.question.found)

    @property
    def uses_bucket(self) -> bool:
        return self._reads_bucket or self.question.storage.kind != "local"

    @property
    def store(self) -> Store | None:
        """Return where the first run puts a copy, if it makes one."""
        storage = self.question.storage
        if reads_in_place(self.question, self.setup.library):
            return None
        if storage.kind == "local":
            folder = storage.folder()
            return Store(str(folder / "converted") if folder else "")
        if storage.kind == "minio":
            return EXAMPLE_STORE
        from loaderbench.storage.bucket import DEFAULT_REGION, Bucket  # boto3 is slow to import

        bucket = Bucket.from_settings(storage)
        access = S3Access(bucket.endpoint_url, bucket.region or DEFAULT_REGION)
        return Store(f"s3://{bucket.name}/{bucket.key('converted')}", access)

    def text(self, file_name: str = "use_loader.py", store: Store | None = None, timings: str = "") -> str:
        """Return the script. A test run gives it another `store`, and a file for its epochs' `timings`."""
        settings, (library, workers, tuning, _) = self._settings, self.setup
        store, tree = store or self.store, self.question.found.layout.reader.tree
        data = tree.root if settings.is_remote else str(Path(tree.root).absolute())
        environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True)
        environment.filters |= {"repr": repr, "call": _call_of}
        return environment.from_string(TEMPLATE.read_text("utf-8")).render(
            install=self.install_line(),
            file_name=file_name,
            timings=timings,
            library=library != BASELINE and {"module": library, "name": built_in(library).__name__},
            data=None if needs_copies(self.question.found) else data,
            data_access=self._reads_bucket and getattr(tree, "access", None),
            store=store and (repr(store.place) if store.place else 'str(HERE / "converted")'),
            store_access=store and store.access,
            batch_size=self.question.grid["batch_size"],
            workers=workers,
            is_tuned=tuning == "tuned",
            has_boxes=settings.task == "detection",
            copies_ahead=self.question.config.device != "cpu" and visible_gpus() > 0,
            **self.transform_words(),
        )

    def transform_words(self) -> dict[str, Any]:
        """Return the words with which the script makes the transform that was timed."""
        if function := self._settings.function:
            return {"function": Function(str(user_path(function.file).absolute()), function.name)}
        steps: dict[type, Any] = {type(step): step for step in self._settings.steps()}
        crop = steps.get(RandomResizedCrop)
        imports = {"transform": ["UsersFunction", *(["central_crop", "random_crop"] if crop else [])]}
        if crop and self.setup.library != BASELINE:
            imports["transform"].remove("random_crop")
        if self.setup.decoder == "torchvision":
            module, decode, kind = "images", "open_image", "TorchvisionTransform"
            imports["torchvision_transform"] = [kind]
        else:
            module, decode, kind = f"decoders.{self.setup.decoder}", "decode", "SharedTransform"
            imports["transform"].insert(0, kind)
        return {
            "size": crop.size if crop else self._settings.size,
            "normalize": steps[Normalize],
            "decoder_module": module,
            "decode": decode,
            "transform_class": kind,
            "transform_imports": imports,
            "step_names": ", ".join(sorted(step.__name__ for step in steps)),
            "steps": ", ".join(CALLS.get(step, f"{step.__name__}(SIZE)") for step in steps),
            "augmentation": ", ".join(
                KEYWORDS[step].format(steps[step]) for step in steps if step in KEYWORDS
            ),
            "validation": "crop=central_crop" if crop else "",
        }

    def install_line(self) -> str:
        """Return the command that installs what the script imports, with the library as it was measured."""
        packages = ["torch", "numpy", "pillow>=11.3" if self.has_avif else "pillow"]
        if self.setup.decoder == "torchvision" or self._settings.function:
            packages.append("torchvision")
        for path in (LOCKS / f"{self.setup.library}.in", LOCKS / "addons" / f"{self.setup.decoder}.in"):
            lines = path.read_text().splitlines() if path.exists() else []
            packages += [line for line in lines if line[:1].isalpha()]
        packages = list(dict.fromkeys([*packages, "botocore"]))
        if not self.uses_bucket:
            packages = [line for line in packages if _package_in(line) not in ("boto3", "botocore", "s3fs")]
        pins = self.question.config.pins
        packages = [line for line in packages if _package_in(line) not in map(_package_in, pins)]
        return shlex.join(["pip", "install", *pins, *packages])

    def notes(self) -> list[str]:
        """Return what the user must know before the script runs."""
        notes = []
        if self._settings.kind == "cifar10":
            notes.append("Its images are the paper's JPEGs of CIFAR-10, which have lost some detail.")
        if self.question.storage.kind == "minio":
            notes.append("Set its STORE and STORE_ACCESS to a place in your own bucket.")
        if (LOCKS / f"{self.setup.library}.toml").exists():
            notes.append(f"{built_in(self.setup.library).label} itself must be compiled, as its docs say.")
        return notes


def needs_copies(found: FoundDataset) -> bool:
    """Tell whether the images are no files yet, or are changed, so that the export must write each."""
    settings = found.settings
    is_packed = isinstance(found.layout.reader.tree, ArchiveTree) or settings.kind in (
        *PACKED_KINDS,
        "cifar10",
    )
    return is_packed or bool(settings.store_size or settings.store_format)


def reads_in_place(question: Question, library: str) -> bool:
    """Tell whether the library's script reads the listed files, and makes no copy of its own."""
    adapter, storage = built_in(library), question.storage
    is_local = storage.kind == "local"
    writer = adapter if is_local else adapter.remote_writer or adapter
    if not issubclass(writer, LooseFiles):
        return False
    if needs_copies(question.found):
        return is_local and not storage.path
    return question.was_timed_where_the_data_lies and (is_local or not writer.lists_its_objects)


def _call_of(access: S3Access | None) -> str:
    """Return the code that makes it. That holds no keys, so the script finds and renews the user's own."""
    if access is None:
        return "None"
    ways = "".join(f", {way}=True" for way in ("anonymous", "requester_pays") if getattr(access, way))
    return f"S3Access(endpoint_url={access.endpoint_url!r}, region={access.region!r}{ways})"


def _package_in(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0].lower().replace("_", "-")
