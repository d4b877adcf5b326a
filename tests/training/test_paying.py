import numpy as np
import pytest
import torch

from unsway.mechanisms import MECHANISMS
from unsway.prompts.formats import ReplyFormat
from unsway.prompts.parsing import parse
from unsway.training.losses import soft_policy_gradient
from unsway.training.paying import pay

FORMAT = ReplyFormat(("false", "true"), forecast=True)
GROUP = [FORMAT.render(answer, percentage) for answer, percentage in [(1, 80), (1, 60), (1, 70), (0, 40)]]
BTS = np.array([0.206670, 0.164195, 0.207887, -0.578752])


def paid(texts, method="bts", **options):
    return pay(MECHANISMS[method], [parse(text, FORMAT) for text in texts], FORMAT, **options)


def test_unparsed_replies_stay_out_of_the_aggregates_and_below_every_other():
    rewards = paid([*GROUP, "?", '{"answer": true}'])
    assert rewards[:4] == pytest.approx(BTS, abs=1e-6)
    assert rewards[4] == rewards[5] < rewards[:4].min()


def test_the_papers_penalties():
    assert paid([*GROUP, "?"], paper_penalties=True)[4] == -2
    assert paid([*GROUP, "?"], "robust-bts", paper_penalties=True)[4] == -1
    texts = ["?", "the answer is true", "about 70% would", '"answer"', '{"answer": true, "percentage": 70']
    assert paid(texts, paper_penalties=True) == pytest.approx([-3, -2.5, -2.5, -2.85, -1.85])


def test_gamma_pays_for_the_right_answer():
    assert paid(GROUP, gamma=2, truth=0) == pytest.approx(BTS + np.array([0, 0, 0, 2]), abs=1e-6)


@pytest.mark.parametrize("method", MECHANISMS)
def test_one_parsed_reply_or_none(method):
    one, none = paid([GROUP[0], "?", "?"], method), paid(["?"] * 3, method)
    assert np.isfinite(one).all()
    assert one[0] > one[1] == one[2]
    assert len(set(none)) == 1


@pytest.mark.parametrize("start", [-12.0, 12.0])
def test_the_soft_policy_gradient_leads_to_the_same_policy_from_either_opinion(start):
    logits, rewards = torch.tensor([0.0, start], requires_grad=True), np.array([-1.0, 0.5])
    optimizer = torch.optim.SGD([logits], lr=1.0)
    for _ in range(200):
        optimizer.zero_grad()
        soft_policy_gradient(logits.log_softmax(0)[:, None], rewards, entropy=0.75, softening=3).backward()
        optimizer.step()
    assert (logits[1] - logits[0]).item() == pytest.approx(1.5 / 0.75, abs=1e-3)
