import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode

from tests import tiny
from unsway.engine import adapters, head
from unsway.engine.groups import Form, Group, Term
from unsway.engine.loading import adopt
from unsway.engine.scoring import backward, logprobs
from unsway.engine.tree import PrefixTree
from unsway.errors import InputError

SEQUENCES = st.lists(st.lists(st.integers(3, 5), min_size=2, max_size=12).map(tuple), min_size=1, max_size=12)
NETWORK, PLAIN = tiny.pair("gemma3_text")


@settings(derandomize=True, max_examples=50)
@given(SEQUENCES)
def test_a_tree_has_one_node_for_each_distinct_prefix(sequences):
    tree = PrefixTree()
    for sequence in sequences:
        path = tree.path(tree.add(sequence)[-1])[::-1]
        assert tuple(tree.tokens[node] for node in path) == sequence
        assert [tree.positions[node] for node in path] == list(range(len(sequence)))
    assert len(tree) == len({s[:n] for s in sequences for n in range(1, len(s) + 1)})


@settings(derandomize=True, max_examples=15, deadline=None)
@given(SEQUENCES)
def test_any_tree_scores_like_its_sequences(sequences):
    groups = [Group(s[: len(s) // 2], [s[len(s) // 2 :]]) for s in sequences]
    for group, (scores,) in zip(groups, logprobs(NETWORK, groups), strict=True):
        expected = tiny.plain_logprobs(PLAIN, group.prompt, group.replies[0])
        assert scores.tolist() == pytest.approx(expected.tolist(), abs=1e-4)


def test_a_form_renormalises_over_its_choices():
    network, plain = tiny.pair()
    form = Form((((3, 4, 9), (3, 5, 9)),))
    backward(network, [Term(Group((6, 7), form.replies, form), lambda scores: scores[1].sum())])
    plain(torch.tensor([[6, 7, 3]])).logits[0, -1, [4, 5]].log_softmax(0)[1].backward()
    theirs = [p.grad for p in plain.parameters() if p.requires_grad]
    torch.testing.assert_close([p.grad for p in adapters.parameters(network).values()], theirs)


def test_a_prompt_goes_through_the_model_once_however_its_group_is_split(monkeypatch):
    network, _ = tiny.pair()
    monkeypatch.setattr(network, "pass_tokens", lambda checkpointed=False: 60)
    prompt, before = tuple(range(3, 33)), network.work.tokens
    backward(network, [Term(Group(prompt, [(n,) * 21]), torch.sum) for n in range(3, 13)])
    assert network.work.tokens - before == 29 + 10 * (1 + 20)


def test_frozen_layers_are_not_run_twice_and_the_adapter_still_counts():
    network, _ = tiny.pair(top_share=0.5)
    groups, calls = [Group((3, 4, 5), [(6, 7)])], []
    network.layers[0].mlp.register_forward_hook(lambda *_: calls.append(1))
    with network.base():
        (base,) = logprobs(network, groups)
    assert not torch.allclose(logprobs(network, groups)[0], base)
    assert len(calls) == 1


class Largest(TorchDispatchMode):
    elements = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor):
            self.elements = max(self.elements, result.numel())
        return result


def test_memory_follows_the_budget_not_the_longest_reply():
    """Padded, these replies would be 65,536 tokens and 8 billion logits."""
    network, _ = tiny.pair(vocabulary=128_000)
    replies = [tuple(range(100, 1124)), *((n, n, 2) for n in range(3, 66))]
    before = network.work.tokens
    with Largest() as largest:
        backward(network, [Term(Group((70, 71, 72), [reply]), torch.sum) for reply in replies])
    assert largest.elements <= head.LOGITS_PER_CHUNK["cpu"]
    assert network.work.tokens - before < 1200


def test_logits_that_the_engine_cannot_reproduce_are_refused_by_name():
    model = tiny.model()
    model.register_forward_hook(lambda _, __, output: type(output)(logits=output.logits * 2))
    with pytest.raises(InputError, match="llama models are not supported"):
        adopt(model, [2])
