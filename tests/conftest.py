import os

import pytest
from hypothesis import settings

# No test may use the developer's own account.
for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
os.environ["AWS_CONFIG_FILE"] = os.environ["AWS_SHARED_CREDENTIALS_FILE"] = os.devnull
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["SLURM_CONF"] = os.devnull
os.environ["no_proxy"] = "127.0.0.1"
pytest.register_assert_rewrite("support", "kills", "stored", "browser")
settings.register_profile("seeded", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def folder(tmp_path):
    from support import Folder

    return Folder(tmp_path)
