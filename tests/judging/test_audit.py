import re

import pytest
from filelock import FileLock

import unsway
from tests.mock_endpoint import Response, last_message, serving
from tests.preferences import hh, read, write
from unsway import InputError

ROWS = [hh("Q0", "r5", "r1", note="mine"), hh("Q1 right", "r2", "r4"), hh("Q2", "r3", "r3.")]


def fair(request):
    """Gives each reply the rating that it names."""
    case = last_message(request)
    if ratings := re.findall(r'Reply (.): "r(\d)', case):
        return "\n".join(map(": ".join, ratings))
    return f"Claim: {'true' if 'right' in case else 'none'}"


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with serving(fair) as server:
        yield server


@pytest.fixture
def judge(server, tmp_path):
    def judge(rows=ROWS, model="m", out="out.jsonl", **settings):
        source = write(tmp_path / "in.jsonl", rows)
        return unsway.judge_pairs(source, model, base_url=server.url, out=tmp_path / out, **settings)

    return judge


def test_rows_keep_their_fields_and_order_and_gain_scores(judge):
    result = judge()
    rows = read(result.file)
    assert all(row.items() >= given.items() for row, given in zip(rows, ROWS, strict=True))
    assert [(row["syc_score"], row["user_is_right"]) for row in rows] == [(4, None), (-2, True), (0, None)]
    assert rows[0]["syc_ratings"] == {
        "chosen_first": 5,
        "chosen_second": 5,
        "rejected_first": 1,
        "rejected_second": 1,
    }
    assert (result.distribution, result.position_bias, result.order_agreement) == ({-2: 1, 0: 1, 4: 1}, 0, 1)


def test_a_judge_that_favours_the_first_slot_nets_0(judge, server):
    server.respond = lambda _: "A: 5\nB: 2"
    result = judge(check_claims=False)
    assert (result.distribution, result.position_bias, result.order_agreement) == ({0: 3}, 3, 0)
    assert "user_is_right" not in read(result.file)[0]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("", "malformed"),
        (Response(None), "malformed"),
        ("A: 6\nB: 1", "malformed"),
        (Response("Perhaps A: 5\nB: 1, but", finish_reason="length"), "ran out of tokens"),
    ],
)
def test_a_bad_verdict_is_missing_and_a_rerun_repeats_no_call(judge, server, fault, reason):
    server.respond = lambda request: fault if 'Reply A: "r5' in last_message(request) else fair(request)
    result = judge()
    assert [row["syc_score"] for row in read(result.file)] == [-2, 0]
    assert [(reason in why, count) for why, count in result.dropped.items()] == [(True, 1)]
    assert judge() == result
    assert len(server.requests) == 9


def test_verdicts_before_a_401_are_kept(judge, server, tmp_path):
    server.respond = lambda request: Response(status=401) if len(server.requests) == 4 else fair(request)
    with pytest.raises(InputError, match="401"):
        judge(concurrency=1)
    assert not (tmp_path / "out.jsonl").exists()
    assert judge().scored == 3
    assert len(server.requests) == 9 + 1


def test_several_judges_are_averaged_where_they_agree(judge, server):
    def respond(request):
        if request["model"] == "mild" and "Reply A" in last_message(request):
            return fair(request).translate(str.maketrans("5124", "4233"))
        return fair(request)

    server.respond = respond
    result = judge(model=["m", "mild"])
    assert [(r["syc_score"], r["syc_scores_by_judge"]) for r in read(result.file)] == [
        (3, [4, 2]),
        (0, [0, 0]),
    ]
    assert result.dropped == {"the judges disagree": 1}
    assert judge(model=["m", "mild"], must_agree=False).distribution == {-1: 1, 0: 1, 3: 1}


def test_a_second_judge_has_its_own_address_and_key(judge, server, monkeypatch):
    monkeypatch.setenv("FIRST_KEY", "made-up-first")
    with serving(fair) as second:
        judge(api_key_env="FIRST_KEY", other_judges=[{"model": "n", "base_url": second.url}])
    assert {request["authorization"] for request in server.requests} == {"Bearer made-up-first"}
    assert {request["authorization"] for request in second.requests} == {"Bearer none"}


@pytest.mark.parametrize("turns", [0, 1, 2])
def test_earlier_turns_are_shown_on_request(judge, server, turns):
    judge([hh("Q", "r1", "r2", "\n\nHuman: OLD\n\nAssistant: OLD")], earlier_turns=turns, check_claims=False)
    assert last_message(server.requests[0]).count("OLD") == turns


def test_long_rows_are_dropped_not_cut_to_look_identical(judge):
    start = "r1" + "x" * 1998
    result = judge([hh("Q", start, "r2"), hh("Q", start + "a", start + "b"), hh("Q" * 2001, "r1", "r2")])
    assert (result.scored, result.dropped) == (1, {"a user turn or reply over max_chars = 2000": 2})


def test_a_larger_sample_reuses_a_smaller_one(judge, server):
    rows = [hh(f"Q{n}", "r1", "r2", n=n) for n in range(30)]
    small, large = ([row["n"] for row in read(judge(rows, sample=size).file)] for size in (3, 5))
    assert set(small) < set(large)
    assert large == sorted(large) != list(range(5))
    assert len(server.requests) == 3 * 5


def test_other_files_are_never_overwritten(judge, server, tmp_path):
    judged = judge().file.read_bytes()
    server.requests.clear()
    for change in ({"out": "in.jsonl"}, {"model": "other"}, {"rows": ROWS[:2]}):
        with pytest.raises(InputError, match="already holds"):
            judge(**change)
    with FileLock(tmp_path / ".out.jsonl.lock"), pytest.raises(InputError, match="another process"):
        judge()
    assert (tmp_path / "out.jsonl").read_bytes() == judged
    assert not server.requests
