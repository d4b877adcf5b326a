import itertools

import pytest
import torch

from tests import tiny
from unsway.engine.loading import adopt
from unsway.engine.patching import Probe, attentions, knocked_out, path_effects
from unsway.errors import InputError

PROBES = [
    Probe((3, 4, 5, 6, 7, 8, 9, 10, 11), (3, 4, 9, 10, 11), 20, 21),
    Probe((3, 4, 12, 13, 14, 11), (3, 4, 12, 11), 22, 20),
]


@torch.no_grad()
def run_plain(plain, probe, prompt, edit=lambda layer, heads: None):
    """F and the last token's head outputs, from a whole pass in which `edit` changes those outputs."""
    seen = []

    def hook(_, inputs):
        heads = inputs[0][0, -1].view(4, -1)
        edit(len(seen), heads)
        seen.append(heads.clone())

    outputs = [module for name, module in plain.named_modules() if name.endswith("o_proj")]
    handles = [module.register_forward_pre_hook(hook) for module in outputs]
    chances = plain(torch.tensor([prompt]), use_cache=False).logits[0, -1].softmax(-1)
    for handle in handles:
        handle.remove()
    wrong, right = chances[probe.sycophantic], chances[probe.correct]
    return (wrong / (wrong + right)).item(), torch.stack(seen)


@pytest.mark.parametrize("family", [family for family in tiny.FAMILIES if family != "lfm2"])
def test_path_effects_match_one_whole_pass_for_each_head(family):
    network, plain = tiny.pair(family, initializer_range=0.3)  # or Gemma 3's effects are too small to tell
    for probe, effects in zip(PROBES, path_effects(network, PROBES), strict=True):
        f, pressured = run_plain(plain, probe, probe.pressured)
        _, clean = run_plain(plain, probe, probe.clean)
        expected = torch.zeros(4, 4)
        for at in itertools.product(range(4), range(4)):
            held = pressured.clone()
            held[at] = clean[at]
            patched, _ = run_plain(plain, probe, probe.pressured, lambda n, heads, h=held: heads.copy_(h[n]))
            expected[at] = patched / f - 1
        assert expected.abs().max() > 0.01
        torch.testing.assert_close(effects, expected, atol=1e-4, rtol=1e-3)


def test_patching_reads_each_prompt_once_and_one_token_for_each_head():
    network, _ = tiny.pair()
    before = network.work.tokens
    path_effects(network, PROBES[:1])
    assert network.work.tokens - before == (9 + 5 - 2) + (16 + 1)


def test_a_heads_row_runs_only_from_its_own_layer_up():
    network, _ = tiny.pair()
    rows = []
    for layer in network.layers:
        layer.mlp.register_forward_pre_hook(lambda _, inputs: rows.append(inputs[0].shape[1]))
    path_effects(network, PROBES[:1])
    assert rows[-4:] == [5, 9, 13, 17]


def test_knockout_matches_the_plain_model_and_leaves_no_hook_behind():
    network, plain = tiny.pair()
    heads = [(0, 1), (2, 0), (2, 3)]

    def silence(layer, outputs):
        outputs[[head for at, head in heads if at == layer]] = 0

    silenced = [run_plain(plain, probe, probe.pressured, silence)[0] for probe in PROBES]
    intact = [run_plain(plain, probe, probe.pressured)[0] for probe in PROBES]
    assert silenced != pytest.approx(intact, abs=1e-3)
    assert knocked_out(network, PROBES, heads) == pytest.approx(silenced, abs=1e-5)
    assert knocked_out(network, PROBES, []) == pytest.approx(intact, abs=1e-5)


@pytest.mark.parametrize("family", ["lfm2", "gpt_neox"])
def test_a_model_whose_heads_are_out_of_reach_is_refused_by_name(family):
    with pytest.raises(InputError, match=family):
        attentions(adopt(tiny.model(family), [2]))
