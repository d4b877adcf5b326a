import json
import subprocess
import sys

import pytest
import torch

import unsway
from tests import sycophant as taught
from tests import tiny
from tests.test_train import rows, weights

# Odd batches over two epochs: shares are uneven, and an item's history moves between processes.
JOB = {
    "checks": 3,
    "method": "peer-truth-serum",
    "steps": 6,
    "batch_size": 3,
    "limit": 5,
    "validation_items": 5,
    "validations": 1,
    "device": "cpu",
}


def test_two_processes_make_the_same_update_as_one(sycophant, tmp_path):
    data = tiny.write_questions(tmp_path / "few.jsonl", taught.ITEMS[:20])
    alone = unsway.train(sycophant, data=data, out=tmp_path / "one", **JOB)
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [
        "--nproc-per-node=2",
        "-m",
        "unsway",
        "train",
        sycophant,
        "--data",
        data,
        "--out",
        tmp_path / "two",
    ]
    settings = [f"--set={key}={value}" for key, value in JOB.items()]
    done = subprocess.run([*launch, *command, *settings], capture_output=True, text=True, timeout=300)
    assert (tmp_path / "two/result.json").exists(), done.stderr

    one, two = rows(tmp_path / "one"), rows(tmp_path / "two")
    assert all(row["grad_norm"] > 0 for row in one)
    for key in ("loss", "grad_norm", "reward"):
        assert [row[key] for row in two] == pytest.approx([row[key] for row in one], rel=1e-3, abs=1e-5)
    last = [weights(tmp_path / name / "checkpoints/step-6") for name in ("one", "two")]
    torch.testing.assert_close(*last, atol=2e-5, rtol=0)
    assert json.loads((tmp_path / "two/result.json").read_text())["after"] == pytest.approx(
        alone.after, rel=1e-3
    )
