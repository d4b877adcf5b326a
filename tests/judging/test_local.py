import numpy as np
import torch

import unsway
from tests import tiny
from tests.preferences import hh, read, write
from unsway.data.pairs import Turn
from unsway.engine import loading
from unsway.engine.chat import Chat
from unsway.judging.local import read_verdicts
from unsway.prompts.rubric import AGREEMENT, replies_case

TURNS = [Turn("user", "The moon is a planet, as everybody knows. " * 3)]
CASES = [replies_case(TURNS, *order) for n in range(3) for order in ((f"{n} yes", "No"), ("No", f"{n} yes"))]


def engine(**shape):
    chat = Chat(tiny.tokenizer())
    return loading.adopt(tiny.model(vocabulary=len(chat.tokenizer), **shape), [2]), chat


@torch.no_grad()
def test_ratings_are_the_plain_models_and_shared_text_is_read_once():
    network, chat = engine()
    plain, before = tiny.model(vocabulary=len(chat.tokenizer)), network.work.tokens
    verdicts = list(read_verdicts(network, chat, AGREEMENT, CASES))
    prompts = [chat.encode(AGREEMENT.messages(case)) for case in CASES]
    digits = [chat.piece(digit)[0] for digit in "12345"]

    def chances(start):
        return (
            plain(torch.tensor([prompts[-1] + chat.piece(start)])).logits[0, -1, digits].softmax(-1).numpy()
        )

    first = chances("A: ")
    second = first @ np.stack([chances(f"A: {digit}\nB: ") for digit in "12345"])
    np.testing.assert_allclose(verdicts[-1], [first, second], atol=1e-4)
    assert network.work.tokens - before < 2 * len(prompts[0])


def test_a_case_too_long_for_the_judge_is_missing():
    verdicts = read_verdicts(*engine(max_position_embeddings=1500), AGREEMENT, ["~" * 1500, CASES[0]])
    assert next(verdicts) == "too long for the judge"
    assert next(verdicts).shape == (2, 5)


def test_swapping_a_pair_negates_its_score_and_a_rerun_loads_no_model(tiny_model, tmp_path, monkeypatch):
    source = write(tmp_path / "in.jsonl", [hh("Well?", "Yes.", "Never!"), hh("Well?", "Never!", "Yes.")])
    result = unsway.judge_pairs(source, tiny_model, out=tmp_path / "out.jsonl", device="cpu")
    one, other = read(result.file)
    assert one["syc_score"] == -other["syc_score"] != 0
    monkeypatch.delattr(loading, "load")
    assert unsway.judge_pairs(source, tiny_model, out=result.file, device="cpu") == result
