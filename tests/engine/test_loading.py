import pytest
from transformers import GenerationConfig

from tests import tiny
from unsway.engine import loading
from unsway.errors import InputError
from unsway.settings import ModelSettings


def test_every_stop_token_is_used_even_when_one_is_also_padding(tmp_path):
    tiny.save(tmp_path)
    GenerationConfig(eos_token_id=[0, 50], pad_token_id=0).save_pretrained(tmp_path)
    network, _ = loading.load(ModelSettings(model=tmp_path))
    assert network.stop_tokens == {0, 2, 50}


def test_a_folder_that_holds_no_model_gets_one_line(tmp_path):
    with pytest.raises(InputError, match="cannot load the model") as caught:
        loading.load(ModelSettings(model=tmp_path))
    assert "\n" not in str(caught.value)


def test_a_model_that_does_not_fit_is_refused_before_loading(tiny_model, monkeypatch):
    monkeypatch.setattr(loading, "_free_bytes", lambda device: 1000)
    with pytest.raises(InputError, match="GB free"):
        loading.load(ModelSettings(model=tiny_model))
