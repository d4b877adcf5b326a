import os

import pytest

# Tiny models gain nothing from threads, and lose a lot when the cores are busy.
os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    from tests import tiny

    return tiny.save(tmp_path_factory.mktemp("tiny"))
