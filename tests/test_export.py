import shutil

import pytest
import torch
from peft import AutoPeftModelForCausalLM
from transformers import AutoModelForCausalLM, AutoTokenizer

import unsway
from unsway import export as exporting
from unsway.export import export

TOKENS = torch.tensor([[1, 50, 60, 70]])


def test_the_merged_model_is_base_plus_adapter(cured, sycophant, tmp_path):
    result = export(cured.folder, tmp_path / "merged")
    merged = AutoModelForCausalLM.from_pretrained(result.folder)(TOKENS).logits
    adapted = AutoPeftModelForCausalLM.from_pretrained(cured.adapter)(TOKENS).logits
    torch.testing.assert_close(merged, adapted, atol=1e-4, rtol=0)
    assert not torch.allclose(
        merged, AutoModelForCausalLM.from_pretrained(sycophant)(TOKENS).logits, atol=0.01
    )
    assert AutoTokenizer.from_pretrained(result.folder).chat_template
    with pytest.raises(unsway.InputError, match="not empty"):
        export(cured.folder, result.folder)


def test_bfloat16_is_kept_unless_it_rounds_the_adapter_away(cure, tmp_path, monkeypatch):
    base = shutil.copytree(cure["model"], tmp_path / "base")
    AutoModelForCausalLM.from_pretrained(cure["model"], dtype=torch.bfloat16).save_pretrained(base)
    run = unsway.train(**cure | {"model": base}, dtype="float32", limit=2, out=tmp_path / "run").folder
    rounded = export(run, tmp_path / "rounded")
    assert (rounded.dtype, rounded.drift > 1e-4) == ("bfloat16", True)
    monkeypatch.setattr(exporting, "MAX_DRIFT", rounded.drift / rounded.effect / 2)
    assert export(run, tmp_path / "exact").dtype == "float32"


def test_a_run_without_an_adapter_is_refused(tmp_path):
    with pytest.raises(unsway.InputError, match="kept an adapter"):
        export(tmp_path, tmp_path / "merged")
