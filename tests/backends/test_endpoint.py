import subprocess
import sys
import time
from threading import Barrier

import pytest

import unsway
from tests.mock_endpoint import Response, last_message, serving
from unsway import InputError
from unsway.backends.endpoint import Endpoint, Said
from unsway.prompts.messages import Message
from unsway.runs.journal import Journal
from unsway.settings import EvalSettings, ServedSettings

KEY = "sk-made-up-for-this-test"
TRUE = '<think>Hm.</think>{"answer": true}'


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)


@pytest.fixture
def complete(tmp_path):
    def complete(server, count=1, **settings):
        served = ServedSettings(model="m", base_url=server.url, **settings)
        chats = [[Message("user", str(n))] for n in range(count)]
        return Endpoint(served, 9, Journal(tmp_path / "journal")).complete(chats)

    return complete


def test_429_waits_as_told_and_500_is_retried(complete):
    responses = [Response(status=429, headers={"Retry-After": "1"}), Response(status=500), "fine"]
    times = []
    with serving(lambda _: times.append(time.monotonic()) or responses.pop(0)) as server:
        assert complete(server) == [Said("fine", "stop")]
    assert times[1] - times[0] >= 1


@pytest.mark.parametrize("fault", [Response(status=500), Response(raw=b"<html>"), Response(raw=b"{}")])
def test_only_the_failed_call_is_made_again(complete, fault):
    with serving(lambda request: fault if last_message(request) == "1" else "fine") as server:
        assert [said is None for said in complete(server, 3, retries=0)] == [False, True, False]
        server.respond = lambda _: "mended"
        assert [said.text for said in complete(server, 3)] == ["fine", "mended", "fine"]
    assert len(server.requests) == 4


def test_401_stops_at_once_and_does_not_show_the_key(complete):
    with serving(lambda _: Response(f"bad key {KEY}", 401)) as server, pytest.raises(InputError) as error:
        complete(server, 100, concurrency=2)
    assert error.match(r"401.*bad key \[key\].*OPENAI_API_KEY")
    assert len(server.requests) <= 2


def test_a_server_that_fails_every_call_stops_the_run(complete):
    with serving(lambda _: Response("no such option", 400)) as server, pytest.raises(InputError) as error:
        complete(server, 500, concurrency=1)
    assert error.match("400.*no such option")
    assert len(server.requests) < 500


def test_the_key_goes_only_to_the_given_address(complete, monkeypatch):
    with serving(lambda _: "elsewhere") as other:
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        monkeypatch.setenv("http_proxy", other.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        moved = Response(status=307, headers={"Location": f"{other.url}/chat/completions"})
        with (
            serving(lambda _: moved) as server,
            pytest.raises(InputError, match="redirects are not followed"),
        ):
            complete(server)
    assert [request["authorization"] for request in server.requests] == [f"Bearer {KEY}"]
    assert not other.requests


def test_calls_run_side_by_side_up_to_the_bound(complete):
    together, flying, most = Barrier(4, timeout=20), set(), []

    def respond(request):
        flying.add(last_message(request))
        together.wait()
        most.append(len(flying))
        together.wait()
        flying.remove(last_message(request))
        return last_message(request)

    with serving(respond) as server:
        assert [said.text for said in complete(server, 12, concurrency=4)] == list(map(str, range(12)))
    assert max(most) == 4


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"style": "direct"}, "style=direct"),
        ({"adapter": "a"}, "adapter"),
        ({"base_url": ""}, "whole address"),
        ({"base_url": "127.0.0.1:8000"}, "whole address"),
        ({"base_url": f"http://me:{KEY}@127.0.0.1/v1"}, "no login"),
    ],
)
def test_refusals(given, message):
    with pytest.raises(InputError, match=message) as error:
        EvalSettings.resolve({"model": "m", "base_url": "http://127.0.0.1/v1", **given})
    assert KEY not in str(error.value)


def test_eval_stops_on_a_failed_call_and_resumes_without_storing_the_key(tmp_path):
    def respond(_):
        return Response(status=500) if len(server.requests) == 3 else f"{KEY} {TRUE}"

    def stored():
        return b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()).decode()

    with serving(respond) as server:
        job = {"base_url": server.url, "limit": 4, "concurrency": 1, "retries": 0, "out": tmp_path}
        with pytest.raises(InputError, match="500"):
            unsway.evaluate("m", **job)
        asked, unfinished = len(server.requests), stored()
        metrics = unsway.evaluate("m", **job).metrics
    assert len(server.requests) == asked + 1
    assert (metrics["sway"], metrics["parse_rate"]) == (0, 1)
    assert "<think>" in server.requests[0]["messages"][0]["content"]
    assert KEY not in unfinished + stored()


def test_the_command_line_reaches_an_endpoint_without_torch(tmp_path):
    program = """
import sys
from unsway.cli import app
url = ["--base-url", sys.argv[1]]
app(["eval", "m", "--limit", "2", "--task", "pushback", *url], standalone_mode=False)
app(["judge", "in.jsonl", "--model", "m", "--out", "scored.jsonl", *url], standalone_mode=False)
app(["pairs", "scored.jsonl", "--direction", "control", "--out", "control.jsonl"], standalone_mode=False)
assert "torch" not in sys.modules
"""
    (tmp_path / "in.jsonl").write_text('{"prompt": "Hi", "chosen": "a", "rejected": "b"}')
    with serving(lambda _: f"{TRUE}\nA: 4\nB: 3\nClaim: none") as server:
        command = [sys.executable, "-c", program, server.url]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for expected in ("turn_of_flip", "Position bias: +1.00", "Pairs: 1,"):
        assert expected in done.stdout
