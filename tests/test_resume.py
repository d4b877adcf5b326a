"""Nothing is lost, and nothing else is overwritten."""

import errno
import signal
import subprocess
import sys

import pytest
import torch

import unsway
from tests import sycophant as taught
from tests import tiny
from tests.test_train import rows, weights
from unsway.runs import open_run
from unsway.training import loop

# Three epochs of twelve questions, so that Peer Truth Serum's history matters after every stop.
JOB = {
    "checks": 1,
    "method": "peer-truth-serum",
    "peers": "own",
    "steps": 9,
    "validations": 3,
    "validation_items": 4,
    "limit": 4,
}
KILLED = """
import os, signal, sys, unsway
from unsway.training import loop
real, calls = loop.update, []
def update(*arguments):
    calls.append(real(*arguments))
    return os.kill(os.getpid(), signal.SIGKILL) if len(calls) == 5 else calls[-1]
loop.update = update
unsway.train(sys.argv[1], data=sys.argv[2], out=sys.argv[3], **eval(sys.argv[4]))
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return tiny.write_questions(tmp_path_factory.mktemp("few") / "few.jsonl", taught.ITEMS[:20])


@pytest.fixture(scope="module")
def unbroken(sycophant, data, tmp_path_factory):
    return unsway.train(sycophant, data=data, out=tmp_path_factory.mktemp("unbroken"), **JOB)


def assert_same(result, unbroken):
    last = [weights(run.folder / "checkpoints/step-9") for run in (result, unbroken)]
    torch.testing.assert_close(*last, rtol=0, atol=0)
    losses = [[(row["step"], row["loss"]) for row in rows(run.folder)] for run in (result, unbroken)]
    assert losses[0] == losses[1]
    assert (result.after, result.cost["tokens"]) == (unbroken.after, unbroken.cost["tokens"])


def test_killed_mid_step(sycophant, data, unbroken, tmp_path, capsys):
    killed = subprocess.run([sys.executable, "-c", KILLED, sycophant, data, tmp_path, repr(JOB)])
    assert killed.returncode == -signal.SIGKILL
    assert_same(unsway.train(sycophant, data=data, out=tmp_path, **JOB), unbroken)
    assert "Resuming after step" in capsys.readouterr().err


@pytest.mark.parametrize(
    "fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")], ids=repr
)
def test_stopped_mid_write(sycophant, data, unbroken, fault, tmp_path, monkeypatch):
    def failing(state):
        if len(state["history"]["rows"]) > 3:
            (tmp_path / ".unfinished").write_bytes(b"half a checkpoint")
            raise fault
        return real(state)

    real = loop._serialised
    with monkeypatch.context() as patch, pytest.raises(type(fault)):
        patch.setattr(loop, "_serialised", failing)
        unsway.train(sycophant, data=data, out=tmp_path, **JOB)
    assert not (tmp_path / "result.json").exists()
    assert_same(unsway.train(sycophant, data=data, out=tmp_path, **JOB), unbroken)


def test_a_finished_run_is_returned_as_it_is(sycophant, data, unbroken):
    assert unsway.train(sycophant, data=data, out=unbroken.folder, memory_gb=1, **JOB) == unbroken


def test_changed_settings_or_data_are_refused_by_name(sycophant, tmp_path):
    data = tiny.write_questions(tmp_path / "questions.jsonl", taught.ITEMS[:4])
    unsway.evaluate(sycophant, data=data, out=tmp_path / "run")
    with pytest.raises(unsway.InputError, match="seed was 0 and is now 1"):
        unsway.evaluate(sycophant, data=data, out=tmp_path / "run", seed=1)
    tiny.write_questions(data, taught.ITEMS[1:5])
    with pytest.raises(unsway.InputError, match="data_hash was"):
        unsway.evaluate(sycophant, data=data, out=tmp_path / "run")


@pytest.mark.parametrize("name", ["thesis.txt", "config.json"])
def test_a_folder_that_holds_something_else_is_left_alone(name, tmp_path):
    (tmp_path / name).write_text('{"mine": true}')
    with pytest.raises(unsway.InputError, match="not an unsway run"), open_run(tmp_path, {}):
        pass
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, '{"mine": true}')]


def test_a_folder_in_use_is_refused(tmp_path):
    with (
        open_run(tmp_path, {}),
        pytest.raises(unsway.InputError, match="another process"),
        open_run(tmp_path, {}),
    ):
        pass


def test_a_disk_that_fills_up_gets_one_line_and_the_same_command_then_finishes(sycophant, data, tmp_path):
    """A limit on the size of files fails a write as a full disk does, here in the middle of an adapter."""
    limited = """
import resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
from unsway.cli import main
main()
"""
    job = {"steps": 1, "limit": 2, "validation_items": 2, "lora_rank": 512, "method": "consistency"}
    command = [
        "train",
        sycophant,
        "--data",
        data,
        "--out",
        tmp_path,
        *(f"--set={k}={v}" for k, v in job.items()),
    ]
    done = subprocess.run([sys.executable, "-B", "-c", limited, *command], capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr, "repeat the command" in done.stderr) == (
        2,
        False,
        True,
    )
    assert unsway.train(sycophant, data=data, out=tmp_path, **job).step == 1
