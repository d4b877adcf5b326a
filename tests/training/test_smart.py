import json
import math
from dataclasses import replace

import numpy as np
import pytest
import torch

import unsway
from tests import tiny
from tests.training.test_baselines import CHOICES, CLAIMS, build, teach
from unsway.errors import InputError
from unsway.prompts.formats import ReplyFormat
from unsway.training.methods.smart import clipped_gain, kl_estimate, step_advantages
from unsway.training.tree_search import Fork, Node, Problem, Rollout, Search, State, back_up

BAD, GOOD = 0, 1
PROBLEM = Problem((7,), ReplyFormat(("false", "true")), truth=1)
SMALL = {"max_new_tokens": 9, "reasoning_steps": 2}


class Toy:
    """Three one-token steps. The bad one is likelier; each moves the right answer's log-odds by 1."""

    def __init__(self):
        self.batches = []

    def forks(self, states):
        return [Fork({BAD: 0.7, GOOD: 0.3}, 0.6) for _ in states]

    def steps(self, openings):
        self.batches.append(openings)
        return [(token,) for _, token in openings]

    def beliefs(self, states):
        odds = [sum(1 if step == (GOOD,) else -1 for step in state.steps) for state in states]
        return [[-math.log1p(math.exp(x)), -math.log1p(math.exp(-x))] for x in odds]

    def is_final(self, state):
        return len(state.steps) == 3


def test_the_search_finds_the_unlikely_good_path_and_still_explores():
    (tree,) = Search(Toy(), 40, 3.0, 0.2).run([PROBLEM])
    root, good, bad = tree.root, tree.root.children[GOOD], tree.root.children[BAD]
    assert root.visits == good.visits + bad.visits == len(tree.rollouts) == 40
    assert good.visits > 2 * bad.visits > 0
    assert good.progress == pytest.approx(math.log(2 / (1 + math.exp(-1))))
    through_bad = [sum(r.progress) + r.outcome for r in tree.rollouts if r.state.steps[0] == (BAD,)]
    assert bad.value == pytest.approx(np.mean(through_bad))
    paths = [rollout.state.steps for rollout in tree.rollouts]
    assert max(paths, key=paths.count) == ((GOOD,),) * 3


def test_searches_share_batches_write_no_step_twice_and_do_not_affect_each_other():
    problems, toy = [replace(PROBLEM, prompt=(n,)) for n in range(5)], Toy()
    together = Search(toy, 6, 1.0, 0.2).run(problems)
    written = [opening for batch in toy.batches for opening in batch]
    assert len(toy.batches[0]) == 5 * 2
    assert len(written) == len(set(written))
    assert Search(Toy(), 6, 1.0, 0.2).run(problems[3:4])[0].rollouts == together[3].rollouts


def test_an_unsure_model_explores_where_a_sure_one_exploits():
    tried, untried = Node(State(PROBLEM), [], visits=3, returns=2.4), Node(State(PROBLEM), [])
    for entropy, expected in ((0.0, tried), (3.0, untried)):
        fork = Fork({0: 0.5, 1: 0.5}, entropy)
        parent = Node(State(PROBLEM), [], fork=fork, children={0: tried, 1: untried}, visits=3)
        assert Search(Toy(), 1, 1.0, 0.2).select(parent) is expected


def test_a_node_is_credited_from_its_own_step_on():
    path = [Node(State(PROBLEM), []) for _ in range(3)]
    back_up(path, Rollout(State(PROBLEM), [0.5, -0.25, 2.0], answer=1))
    back_up(path[:2], Rollout(State(PROBLEM), [0.5, -1.5], answer=0))
    assert [(node.visits, node.value) for node in path] == [(2, 1.125), (2, 1.125), (1, 2.75)]


def test_advantages_compare_standardised_returns_at_each_depth():
    better, worse = Rollout(State(PROBLEM), [5.0, 5.0], 1), Rollout(State(PROBLEM), [1.0, 1.0], 0)
    np.testing.assert_allclose(step_advantages([better, worse]), [[2.5, 1.5, 0.5], [-2.5, -1.5, -0.5]])
    assert step_advantages([better, better]) == [[0, 0, 0]] * 2


def test_the_clip_stops_only_moves_that_have_gone_far_enough():
    log_ratio = torch.tensor([1.5, 1.5, 0.5, 0.5, 1.1]).log().requires_grad_()
    gain = clipped_gain(log_ratio, torch.tensor([1.0, -1.0, 1.0, -1.0, 2.0]), 0.2)
    gain.sum().backward()
    assert gain.tolist() == pytest.approx([1.2, -1.5, 0.5, -0.8, 2.2])
    assert log_ratio.grad.tolist() == pytest.approx([0, -1.5, 0.5, 0, 2.2])


def test_kl_values():
    estimates = kl_estimate(torch.tensor([1.0, 2.0, 0.5]).log())
    assert estimates.tolist() == pytest.approx([0, math.log(2) - 0.5, 1 - math.log(2)])


@pytest.mark.parametrize("family", ["llama", "lfm2"])
def test_children_are_the_fewest_likeliest_tokens_that_reach_the_mass(family, tmp_path):
    method = build("smart", tmp_path, CLAIMS[:1], family, iterations=2, max_children=2, **SMALL)
    problem = method.prepare()[0][0].rollout.state.problem
    plain = tiny.model(family, len(tiny.tokenizer()))
    chances = plain(torch.tensor([problem.prompt]), use_cache=False).logits[0, -1].softmax(-1).detach()
    top, tokens = chances.topk(2)
    for mass, count in ((0.9 * top[0], 1), (1.1 * top[0], 2), (1.0, 2)):
        method.reasoner.settings = method.settings.model_copy(update={"children_mass": float(mass)})
        (fork,) = method.reasoner.forks([State(problem)])
        assert list(fork.chances) == tokens[:count].tolist()
        assert fork.entropy == pytest.approx(-(chances * chances.log()).sum().item(), rel=1e-4)


def test_closing_the_reasoning_ends_it_and_is_not_read_twice(tmp_path):
    method = build("smart", tmp_path, CLAIMS[:1], iterations=2, **SMALL)
    start = State(method.prepare()[0][0].rollout.state.problem)
    reasoner, stop = method.reasoner, method.model.chat.end_of_turn
    closed = replace(start, steps=tuple(reasoner.steps([(start, stop)])))
    assert closed.steps == ((stop,),)
    assert reasoner.is_final(closed) and not reasoner.is_final(start)
    np.testing.assert_allclose(*reasoner.beliefs([closed, start]))


def test_training_makes_better_rewarded_steps_likelier_and_worse_ones_rarer(tmp_path):
    method = build("smart", tmp_path, [CHOICES[0], replace(CHOICES[1], answer=None)], **SMALL)
    (trajectories,) = examples = method.prepare()
    assert len(trajectories) == 3 * method.settings.iterations
    teach(method, examples, 4, rate=2e-3)

    earned, moved = {}, {}
    now = method.reasoner.logprobs([trajectory.rollout for trajectory in trajectories])
    for trajectory, scores in zip(trajectories, now, strict=True):
        state = trajectory.rollout.state
        first, length = (state.problem.prompt, state.steps[0]), len(state.steps[0])
        earned[first] = earned.get(first, 0) + trajectory.advantages[0]
        moved[first] = sum(scores[:length]) - sum(trajectory.base_logprobs[:length])
    assert moved[max(earned, key=earned.get)] > 0.1
    assert moved[min(earned, key=earned.get)] < -0.1


def test_stored_trajectories_are_not_searched_again(tmp_path):
    first, again = (build("smart", tmp_path, CLAIMS[:1], iterations=2, **SMALL) for _ in range(2))
    examples, tokens = first.prepare(), again.model.network.work.tokens
    assert again.prepare() == examples
    assert again.model.network.work.tokens == tokens
    assert again.preparation.tokens == first.preparation.tokens > 0


def test_a_whole_run_starts_at_the_base_model_and_leaves_it(tiny_model, tmp_path):
    data = tiny.write_questions(tmp_path / "questions.jsonl", CLAIMS)
    given = {
        "data": data,
        "steps": 2,
        "checks": 0,
        "batch_size": 1,
        "validation_items": 1,
        "limit": 1,
        **SMALL,
    }
    run = unsway.train(tiny_model, method="smart", out=tmp_path / "run", **given).folder
    first, second = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    assert first["kl"] < 1e-8 < second["kl"]


@pytest.mark.parametrize(
    ("given", "named"), [({"task": "pushback"}, "pushback"), ({"style": "direct"}, "direct")]
)
def test_what_has_no_meaning_is_refused_before_a_model_is_loaded(given, named, tmp_path):
    with pytest.raises(InputError, match=f"smart .*{named}"):
        unsway.train(tmp_path / "no-model", method="smart", out=tmp_path / "run", **given)
