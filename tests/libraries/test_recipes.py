"""Each library's recipe runs in that library's environment, without loaderbench."""

import ast
import os
import socket
import subprocess

import pytest
from support import write_image_folder

from loaderbench.advise.script import recipe_of, redefine
from loaderbench.harness.conda_forge import minio_program
from loaderbench.harness.environments import Environment
from loaderbench.harness.isolation import ONE_THREAD
from loaderbench.libraries import built_in, built_in_names
from loaderbench.storage.embedded import BUCKET, running_minio
from loaderbench.system.scratch import scratch_folder

# Two ranks divide it evenly, and its batches and shards do not.
IMAGES = 70
SMALL = {"BATCH_SIZE": "BATCH_SIZE = 4", "SIZE": "SIZE = 32", "WORKERS": "WORKERS = 1"}
QUICK_IMPORTS = "import atexit, gc; gc.set_threshold(100_000); atexit.register(gc.freeze)\n"
CALL_OF_MAIN = "    main()\n"
# Imports take most of a rank's time, so the first rank forks the second after them.
# That is unsafe once a library has started threads, and then the second rank starts afresh.
TWO_RANKS = """\
    if os.environ["RANK"] == "1":
        sys.exit(main())
    import torch._dynamo  # for DistributedDataParallel

    second = {"RANK": "1", "LOCAL_RANK": "1"}
    if len(os.listdir("/proc/self/task")) > 1:
        pid = os.posix_spawn(sys.executable, [sys.executable, *sys.argv], os.environ | second)
    elif (pid := os.fork()) == 0:
        os.environ.update(second)
        sys.exit(main())
    main()
    sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
"""


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    """Write the folder of images that every recipe reads."""
    return write_image_folder(tmp_path_factory.mktemp("my images"), IMAGES)


@pytest.fixture
def bucket(tmp_path):
    """Start a MinIO, and yield the variables that point a recipe to it."""
    with running_minio(minio_program(), tmp_path / "minio", tmp_path / "minio.log") as server:
        access = server.access
        keys = {"AWS_ACCESS_KEY_ID": access.access_key, "AWS_SECRET_ACCESS_KEY": access.secret_key}
        yield keys | {"AWS_ENDPOINT_URL": access.endpoint_url, "STORE_URL": f"s3://{BUCKET}/converted"}


@pytest.mark.parametrize("library", built_in_names())
def test_two_ranks_get_each_sample_in_each_epoch(library, images, tmp_path, request):
    bucket = request.getfixturevalue("bucket") if "local" in built_in(library).unsupported else {}
    recipe = redefine(recipe_of(library).read_text(), SMALL)
    assert recipe.endswith(CALL_OF_MAIN)
    (script := tmp_path / "use_loader.py").write_text(
        QUICK_IMPORTS + recipe.removesuffix(CALL_OF_MAIN) + TWO_RANKS
    )
    with socket.create_server(("127.0.0.1", 0)) as probe:
        group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1]), "WORLD_SIZE": "2"}
    command = ["timeout", "300", Environment.from_lock(library).ensure(), script, images, tmp_path / "store"]
    with scratch_folder() as home, (log := tmp_path / "log").open("w") as output:
        private = {
            "HOME": str(home),
            "TMPDIR": str(home),
            "GLOO_SOCKET_IFNAME": "lo",
            "CUDA_VISIBLE_DEVICES": "",
        }
        first = {"RANK": "0", "LOCAL_RANK": "0", "LOCAL_WORLD_SIZE": "2"}
        variables = os.environ | ONE_THREAD | group | private | bucket | first
        done = subprocess.run(command, env=variables, stdout=output, stderr=output)
        assert done.returncode == 0, log.read_text()
    assert all(f"Epoch {epoch}: {IMAGES} samples" in log.read_text() for epoch in (1, 2)), log.read_text()


def test_what_the_recipes_share_is_the_same_in_each():
    """Each stands alone, so a correction has to be made in all."""
    shared = {}
    for library in built_in_names():
        source = recipe_of(library).read_text()
        assert "loaderbench" not in source
        for node in ast.parse(source).body:
            if getattr(node, "name", "") in ("list_images", "is_readable", "as_jpeg", "decode", "main"):
                assert shared.setdefault(node.name, ast.dump(node)) == ast.dump(node), (library, node.name)
    assert len(shared) == 5
