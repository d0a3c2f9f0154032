"""Write the text of use_loader.py for images."""

from pathlib import Path
from typing import Any

from loaderbench.advise.file_lists import About
from loaderbench.advise.question import Question
from loaderbench.advise.script import Script, Store, needs_copies
from loaderbench.api import Cutout, Flip, Function, Normalize, RandomResizedCrop, S3Access
from loaderbench.files import user_path
from loaderbench.harness.install.environments import LOCKS
from loaderbench.libraries import BASELINE, built_in
from loaderbench.libraries.shared.loose_files import LooseFiles

KEYWORDS = {RandomResizedCrop: "crop=random_crop", Flip: "flip={0.probability}", Cutout: "cutout={0.size}"}
CALLS = {Normalize: "Normalize(MEAN, STD)", Flip: "Flip()", Cutout: "Cutout()"}
EXAMPLE_STORE = Store("s3://your-bucket/loaderbench", S3Access(None, "us-east-1"))


class ImageScript(Script):
    template = Path(__file__).with_name("use_loader.py.jinja")

    @property
    def uses_bucket(self) -> bool:
        return self.reads_bucket or self.question.storage.kind != "local"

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

    def words(self, store: Store | None) -> dict[str, Any]:
        library = self.setup.library
        return {
            "library": library != BASELINE and {"module": library, "name": built_in(library).__name__},
            "store": store and (repr(store.place) if store.place else 'str(HERE / "converted")'),
            "store_access": store and store.access,
            "is_tuned": self.setup.tuning == "tuned",
            "has_boxes": self.settings.task == "detection",
            "copies_ahead": self.question.uses_gpu,
            **self.transform_words(),
        }

    def transform_words(self) -> dict[str, Any]:
        """Return the words with which the script makes the transform that was timed."""
        if function := self.settings.function:
            return {"function": Function(str(user_path(function.file).absolute()), function.name)}
        steps: dict[type, Any] = {type(step): step for step in self.settings.steps()}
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
            "size": crop.size if crop else self.settings.size,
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

    def packages(self) -> list[str]:
        packages = ["torch", "numpy", "pillow>=11.3" if self.has_avif else "pillow"]
        needs_torchvision = self.setup.decoder == "torchvision" or self.settings.function
        return [*packages, "torchvision"] if needs_torchvision else packages

    def unneeded_modules(self, about: About) -> list[str]:
        unneeded = [] if about.task == "detection" else ["pipeline.boxes"]
        unneeded += [] if about.white or about.unopened else ["pipeline.pixel_values"]
        unneeded += ["pipeline.decoders.fallback"] if about.are_plain_jpegs else []
        return unneeded

    def notes(self) -> list[str]:
        notes = []
        if self.settings.kind == "cifar10":
            notes.append("Its images are the paper's JPEGs of CIFAR-10, which have lost some detail.")
        if self.question.storage.kind == "minio":
            notes.append("Set its STORE and STORE_ACCESS to a place in your own bucket.")
        if (LOCKS / f"{self.setup.library}.toml").exists():
            notes.append(f"{built_in(self.setup.library).label} itself must be compiled, as its docs say.")
        return notes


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
