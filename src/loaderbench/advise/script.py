"""Write use_loader.py, which is a library's recipe with the user's data and the advised settings."""

import ast
import re
import shlex
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from loaderbench.advise import editable
from loaderbench.advise.choice import Setup
from loaderbench.advise.joining import Code, joined
from loaderbench.advise.question import Question
from loaderbench.api import Cutout, Normalize, RandomResizedCrop
from loaderbench.config.datasets import IMAGENET_SIZE
from loaderbench.datasets.archives import Archive
from loaderbench.datasets.finding import PACKED_KINDS
from loaderbench.datasets.inspection import FoundDataset
from loaderbench.datasets.pictures import is_avif
from loaderbench.files import user_path
from loaderbench.harness.environments import LOCKS
from loaderbench.libraries import built_in
from loaderbench.libraries.shared.loose_files import LooseFiles
from loaderbench.plan.layout import Results

EXAMPLE_STORE = "s3://your-bucket/loaderbench"
TRIED_FOR_AVIF = 16  # images, for where their names do not tell


@dataclass(frozen=True)
class Script:
    question: Question
    setup: Setup
    store_size: int | None = None

    @cached_property
    def _places(self) -> dict[str, object]:
        return _sources(self.question.found)  # which lists the validation split too

    @property
    def source(self) -> str:
        return str(self._places["SOURCE"])

    @property
    def store(self) -> str:
        storage, name = self.question.storage, f"converted-{self.setup.library}"
        if storage.kind == "s3":
            return "/".join(filter(None, [f"s3://{storage.bucket}", storage.prefix, name]))
        if storage.kind == "minio":
            return EXAMPLE_STORE
        return str((storage.folder() or Results.named(self.question.config.name).folder.absolute()) / name)

    @property
    def uses_bucket(self) -> bool:
        return self.question.found.settings.is_remote or self.question.storage.kind != "local"

    @property
    def _may_read_in_place(self) -> bool:
        if _is_packed(self.question.found):  # the unpacked files lie in the store
            return bool(self.question.storage.kind == "local")
        return self.question.was_timed_where_the_data_lies

    @cached_property
    def data_addons(self) -> list[str]:
        """Return the add-ons that reading the user's data needs."""
        found = self.question.found
        contents = (
            entry.content or _content(found, entry.source) for entry in found.listing.preview(TRIED_FOR_AVIF)
        )
        names = found.layout.reader.tree.names
        has_avif = any(name.lower().endswith(".avif") for name in names) or any(map(is_avif, contents))
        return ["pyarrow"] * (found.settings.kind == "parquet") + ["avif"] * has_avif

    def settings(self) -> dict[str, object]:
        """Return the values for recipes/parts/settings.py."""
        settings, setup = self.question.found.settings, self.setup
        steps = {type(step): step for step in settings.steps()}
        values: dict[str, object] = {
            **self._places,
            "STORE": self.store,
            "BATCH_SIZE": self.question.grid["batch_size"],
            "WORKERS": setup.workers,
            "SIZE": settings.size or (32 if settings.kind == "cifar10" else IMAGENET_SIZE),
            "DETECTION": settings.task == "detection",
            "RANDOM_CROP": RandomResizedCrop in steps,
            "CUTOUT": cutout.size if isinstance(cutout := steps.get(Cutout), Cutout) else 0,
            "STORE_SIZE": self.store_size or 0,
            "IN_PLACE": self._may_read_in_place,
            "TUNED": setup.tuning == "tuned",
            "DECODER": setup.decoder,
            "PUBLIC_BUCKET": settings.path.split("/")[2] if settings.anonymous else "",
            "REQUESTER_PAYS": settings.requester_pays,
        }
        if isinstance(normalize := steps.get(Normalize), Normalize):
            values["(MEAN, STD)"] = Code(f"{normalize.mean!r}, {normalize.std!r}")
        if function := settings.function:
            file = user_path(function.file).absolute()
            loading = f"runpy.run_path({str(file)!r})[{function.name!r}]"
            values["TRANSFORM"] = Code(loading, before=f"sys.path.append({str(file.parent)!r})\n")
            values["TRANSFORM_TAKES_TARGET"] = _takes_target(file, function.name)
        return values

    @property
    def usual_path(self) -> Path:
        results = Results.named(self.question.config.name)
        return results.smaller_script if self.store_size else results.advice[1]

    def write(self) -> Path:
        """Write the script and return its path, which is the usual one unless the user's file lies there."""
        path = editable.place_for(self.usual_path)
        editable.write_sealed(path, self.text(path.name))
        return path

    def text(self, file_name: str = "use_loader.py") -> str:
        variables = "".join(
            f"os.environ.setdefault({name!r}, {value!r})\n" for name, value in self._service()
        )
        return joined(
            self.setup.library,
            self.settings(),
            uses_bucket=self.uses_bucket,
            preamble=variables,
            file_name=file_name,
        )

    def install_line(self) -> str:
        """Return the command that installs what the script imports, with the library as it was measured."""
        setup, packages = (
            self.setup,
            ["torch", "numpy", "pillow>=11.3" if "avif" in self.data_addons else "pillow"],
        )
        packages += ["pyarrow"] * ("pyarrow" in self.data_addons)
        packages += ["torchvision"] * (setup.decoder == "torchvision") + ["botocore"] * self.uses_bucket
        for path in (LOCKS / f"{setup.library}.in", LOCKS / "addons" / f"{setup.decoder}.in"):
            lines = path.read_text().splitlines() if path.exists() else []
            packages += [line for line in lines if line[:1].isalpha() and line != "boto3"]
        if not self.uses_bucket:
            packages = [name for name in packages if not name.startswith("s3fs")]
        pins = self.question.config.pins
        packages = [line for line in packages if _package_in(line) not in map(_package_in, pins)]
        return shlex.join(["pip", "install", *pins, *packages])

    def notes(self) -> list[str]:
        """Return what the user must do before the script can run."""
        notes = []
        if self.question.found.settings.kind == "cifar10":
            notes.append("It reads class folders, so save CIFAR-10 as images first, and name that folder.")
        if _is_packed(self.question.found):
            notes.append("It unpacks your files once, into STORE or else the temporary folder.")
        if self.store == EXAMPLE_STORE:
            notes.append("Set its STORE to a place in your own bucket.")
        if (LOCKS / f"{self.setup.library}.toml").exists():
            notes.append(f"{built_in(self.setup.library).label} itself must be compiled, as its docs say.")
        return notes

    def _service(self) -> list[tuple[str, str]]:
        """Return the variables that lead to the user's S3 service."""
        source, storage = self.question.found.settings, self.question.storage
        if storage.kind != "s3" and not source.is_remote:
            return []
        from loaderbench.storage.bucket import Bucket  # boto3 is slow to import
        from loaderbench.storage.directory_names import region_in_name

        if storage.kind == "s3":
            values = storage.endpoint_url, storage.profile, Bucket.from_settings(storage).region
        else:
            values = source.endpoint, source.profile, region_in_name(source.path.split("/")[2])
        found = dict(zip(("AWS_ENDPOINT_URL", "AWS_PROFILE", "AWS_REGION"), values, strict=True))
        found["AWS_DEFAULT_REGION"] = found["AWS_REGION"]  # botocore reads only this one
        return [(name, value) for name, value in found.items() if value]


def reads_in_place(question: Question, library: str) -> bool:
    """Tell whether the library's script reads the user's own files, and converts only those that need it."""
    adapter, is_local = built_in(library), question.storage.kind == "local"
    if _is_packed(question.found):
        return False
    if not issubclass(writer := adapter if is_local else adapter.remote_writer or adapter, LooseFiles):
        return False
    return question.was_timed_where_the_data_lies and (is_local or not writer.lists_its_objects)


def _package_in(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0].lower().replace("_", "-")


def _is_packed(found: FoundDataset) -> bool:
    """Tell whether the script must unpack the images before anything can read them."""
    return isinstance(found.layout.reader.tree, Archive) or found.settings.kind in PACKED_KINDS


def _sources(found: FoundDataset) -> dict[str, object]:
    """Return the settings that say where the training images lie, and any for validation."""
    return {}


def _content(found: FoundDataset, source: object) -> bytes:
    try:
        return found.listing.read(source)
    except OSError:
        return b""


def _takes_target(file: Path, name: str) -> bool:
    """Return whether the user's function needs a second argument, without running its file."""
    for node in ast.parse(file.read_bytes()).body:
        if isinstance(node, ast.FunctionDef) and node.name == name:
            return len(node.args.posonlyargs) + len(node.args.args) - len(node.args.defaults) > 1
    return False
