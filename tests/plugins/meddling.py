"""PyTorch's loader, with something happening to its storage in mid-epoch."""

import os
import signal
import time
from dataclasses import dataclass

from loaderbench.libraries.pytorch import PyTorch
from loaderbench.libraries.shared.loading import LoaderOptions
from loaderbench.pipeline.buckets import aws_arguments


class Meddling(PyTorch):
    @dataclass(frozen=True)
    class Options(LoaderOptions):
        act: str = ""

    def open(self, request):
        open_epoch = super().open(request)

        def epoch(number):
            first, *rest = open_epoch(number)
            yield first
            if self.options.act == "leaks":
                print(request.s3.secret_key)
                raise ValueError(f"cannot log in with {request.s3.secret_key}")
            if self.options.act == "overwrites":
                import boto3

                bucket, _, folder = request.location.removeprefix("s3://").partition("/")
                s3 = boto3.client("s3", request.s3.region, **aws_arguments(request.s3))
                s3.put_object(Bucket=bucket, Key=f"{folder}/targets.json", Body=b"[]")
            else:
                os.kill(int(os.environ[f"TEST_SERVER_OF_{self.options.act}"]), signal.SIGKILL)
            if self.options.act == "waits":
                time.sleep(600)
            if self.options.act == "overwrites":
                yield from rest

        return epoch
