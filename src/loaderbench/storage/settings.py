"""The config's `storage`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from loaderbench.settings import Settings


class LocalSettings(Settings):
    """A disk or a shared file system."""

    kind: Literal["local"]
    path: str | None = Field(
        None, description="Each job copies its data here first, untimed, and expands `$VARIABLES` and `~`."
    )


class MinioSettings(Settings):
    """A real MinIO that each job starts on loopback, behind an emulated link."""

    kind: Literal["minio"]
    rtt_ms: float = Field(0, ge=0, le=10_000, description="The mean round trip.")
    jitter_ms: float = Field(0, ge=0, le=10_000, description="The round trip's standard deviation.")
    mbit_per_s: float | None = Field(None, gt=0, description="The download bandwidth; unlimited if unset.")

    @model_validator(mode="after")
    def jitter_needs_a_round_trip(self) -> Self:
        if self.jitter_ms and not self.rtt_ms:
            raise ValueError("`jitter_ms` needs an `rtt_ms` above 0.")
        return self

    def describe(self) -> str:
        jitter = f" ± {self.jitter_ms:g}" if self.jitter_ms else ""
        bandwidth = f"{self.mbit_per_s:g} Mbit/s" if self.mbit_per_s else "unlimited bandwidth"
        return f"round trip {self.rtt_ms:g}{jitter} ms, {bandwidth}"


Storage = Annotated[LocalSettings | MinioSettings, Field(discriminator="kind")]
