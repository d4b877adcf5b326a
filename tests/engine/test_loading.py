import pytest
import torch
from transformers import AutoModelForCausalLM, GenerationConfig

from tests import tiny
from unsway.engine import loading
from unsway.errors import InputError
from unsway.settings import ModelSettings


def test_every_stop_token_is_used_even_when_one_is_also_padding(tmp_path):
    tiny.save(tmp_path)
    GenerationConfig(eos_token_id=[0, 50], pad_token_id=0).save_pretrained(tmp_path)
    network, _ = loading.load(ModelSettings(model=tmp_path))
    assert network.stop_tokens == {0, 2, 50}


def test_no_layer_is_swapped_for_a_kernel_from_the_hub(tiny_model):
    assert AutoModelForCausalLM.from_pretrained(tiny_model).use_kernels
    assert not loading.load(ModelSettings(model=tiny_model))[0].model.use_kernels


def test_a_folder_that_holds_no_model_gets_one_line(tmp_path):
    with pytest.raises(InputError, match="cannot load the model") as caught:
        loading.load(ModelSettings(model=tmp_path))
    assert "\n" not in str(caught.value)


def test_a_model_that_does_not_fit_is_refused_before_loading(tiny_model, monkeypatch):
    monkeypatch.setattr(loading, "_free_bytes", lambda device: 1000)
    with pytest.raises(InputError, match="GB free"):
        loading.load(ModelSettings(model=tiny_model))


@pytest.mark.parametrize("family", ["llama", "gemma3_text"])
def test_bfloat16_weights_in_float32_are_what_transformers_would_load(family, tmp_path):
    tiny.model(family).to(torch.bfloat16).save_pretrained(tmp_path)
    tiny.tokenizer().save_pretrained(tmp_path)
    ours = loading.load(ModelSettings(model=tmp_path, dtype="float32", device="cpu"))[0].model
    plain = AutoModelForCausalLM.from_pretrained(tmp_path, dtype=torch.float32)
    for tensors in (torch.nn.Module.parameters, torch.nn.Module.buffers):
        torch.testing.assert_close(list(tensors(ours)), list(tensors(plain)), rtol=0, atol=0)


def test_rounding_in_one_token_does_not_cost_a_bfloat16_model_its_shared_prefixes():
    plain = torch.ones(8, 4, dtype=torch.bfloat16)
    rounded, misplaced = plain.clone(), plain.clone()
    rounded[4] *= 1.4
    misplaced[2:] *= 1.4
    assert loading._close(rounded, plain)
    assert not loading._close(misplaced, plain)
    assert not loading._close(rounded.float(), plain.float())
