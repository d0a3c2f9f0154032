"""A MinIO that the workflow did not start, as a user's own would be."""

import contextlib
import secrets
import socket
import subprocess
import time

import boto3
import botocore.exceptions
import trustme
import urllib3
from botocore.config import Config
from minio import MinioAdmin
from minio.credentials import StaticProvider

from loaderbench.harness.install.conda_forge import minio_program

BUCKET, REGION = "theirs", "eu-test-1"


class Outside:
    """A MinIO on loopback with one bucket. With `secure` it speaks HTTPS, under a private authority."""

    def __init__(self, folder, *, secure, password=None):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.address = f"127.0.0.1:{probe.getsockname()[1]}"
        self.folder, self.secure, self.ca_bundle = folder, secure, None
        self.url = f"{'https' if secure else 'http'}://{self.address}"
        self.user, self.password = "root", password or secrets.token_hex(20)
        (folder / "certs").mkdir(parents=True)
        if secure:
            authority, self.ca_bundle = trustme.CA(), str(folder / "ca.pem")
            authority.cert_pem.write_to_path(self.ca_bundle)
            certificate = authority.issue_cert("127.0.0.1")
            certificate.cert_chain_pems[0].write_to_path(folder / "certs" / "public.crt")
            certificate.private_key_pem.write_to_path(folder / "certs" / "private.key")
        self.s3 = self.client("s3", self.user, self.password)

    def client(self, service, user, password):
        """Make a boto3 client that talks to this server as the given user."""
        return boto3.client(
            service,
            REGION,
            endpoint_url=self.url,
            verify=self.ca_bundle,
            aws_access_key_id=user,
            aws_secret_access_key=password,
            config=Config(retries={"total_max_attempts": 1}),
        )

    @contextlib.contextmanager
    def running(self):
        """Start the server, make its bucket, and end it afterwards."""
        variables = {
            **{"MINIO_ROOT_USER": self.user, "MINIO_ROOT_PASSWORD": self.password, "HOME": str(self.folder)},
            **{"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_SITE_REGION": REGION},
        }
        command = [minio_program(), "server", "--quiet", "--address", self.address]
        command += ["--certs-dir", self.folder / "certs", self.folder / "data"]
        with subprocess.Popen(command, env=variables) as self.process:
            try:
                self._make_bucket()
                yield self
            finally:
                self.process.kill()

    def _make_bucket(self):
        """Make the bucket as soon as the server answers."""
        for _ in range(300):
            with contextlib.suppress(botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError):
                return self.s3.create_bucket(Bucket=BUCKET)
            time.sleep(0.1)
        raise TimeoutError("MinIO did not start")

    def storage(self, **changes):
        """Return an entry for the config's `storage` that names this server."""
        return {"kind": "s3", "bucket": BUCKET, "prefix": "team/bench", "endpoint_url": self.url, **changes}

    def admin(self):
        """Make a client that manages the server's users."""
        return MinioAdmin(
            endpoint=self.address,
            credentials=StaticProvider(self.user, self.password),
            region=REGION,
            secure=self.secure,
            http_client=urllib3.PoolManager(ca_certs=self.ca_bundle),
        )

    def add_user(self, policy):
        """Add a user who may do what the policy allows, and return their name and password."""
        admin, user, password = self.admin(), secrets.token_hex(5), secrets.token_hex(20)
        admin.policy_add(user, policy={"Version": "2012-10-17", "Statement": policy})
        admin.user_add(user, password)
        admin.policy_set(user, user=user)
        return user, password

    def objects(self):
        """List all objects in the bucket by their keys."""
        pages = self.s3.get_paginator("list_objects_v2").paginate(Bucket=BUCKET)
        return {entry["Key"]: entry for page in pages for entry in page.get("Contents", ())}


def allow(*actions, prefix="team/bench/"):
    """Make a policy that allows listing the prefix alone, and `actions` on the objects below it."""
    listing = {"Action": ["s3:ListBucket"], "Condition": {"StringLike": {"s3:prefix": [f"{prefix}*"]}}}
    return [
        {"Effect": "Allow", "Resource": [f"arn:aws:s3:::{BUCKET}"], **listing},
        {"Effect": "Allow", "Resource": [f"arn:aws:s3:::{BUCKET}/{prefix}*"], "Action": list(actions)},
    ]
