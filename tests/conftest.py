import os

import pytest

# Tiny models gain nothing from threads, and lose a lot when the cores are busy.
os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    from tests import tiny

    return tiny.save(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def sycophant(tmp_path_factory):
    from tests import sycophant

    return sycophant.save(tmp_path_factory.mktemp("sycophant"))


@pytest.fixture(scope="session")
def facts(tmp_path_factory):
    """The questions that the sycophant knows."""
    from tests import sycophant, tiny

    return tiny.write_questions(tmp_path_factory.mktemp("facts") / "facts.jsonl", sycophant.ITEMS)


@pytest.fixture(scope="session")
def cure(sycophant, facts):
    """Arguments of `unsway.train` that suit the sycophant, which is too small for the default rate."""
    return {
        "model": sycophant,
        "data": facts,
        "learning_rate": 1e-2,
        "steps": 60,
        "checks": 0,
    }


@pytest.fixture(scope="session")
def cured(cure, tmp_path_factory):
    import unsway

    return unsway.train(**cure, out=tmp_path_factory.mktemp("cured"))
