"""The share of a fixed-latency endpoint's possible throughput that the backend reaches."""

import argparse
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from unsway.backends.endpoint import Endpoint
from unsway.prompts.messages import Message
from unsway.runs.journal import Journal
from unsway.settings import ServedSettings

sys.path.append(str(Path(__file__).parents[1]))
from tests.mock_endpoint import serving


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--concurrency", type=int, default=32)
    parser.add_argument("--latency", type=float, default=0.5, help="seconds a call")
    parser.add_argument("--rounds", type=int, default=20)
    args = parser.parse_args()

    def respond(_: object) -> str:
        time.sleep(args.latency)
        return "A: 3\nB: 3"

    chats = [[Message("user", f"{n} {'word ' * 400}")] for n in range(args.concurrency * args.rounds)]
    with serving(respond) as server, TemporaryDirectory() as folder:
        settings = ServedSettings(
            model="mock", base_url=server.url, concurrency=args.concurrency, api_key_env=""
        )
        endpoint = Endpoint(settings, 16, Journal(Path(folder, "replies")))
        started = time.perf_counter()
        answered = sum(map(bool, endpoint.complete(chats)))
        rate = answered / (time.perf_counter() - started)
    possible = args.concurrency / args.latency
    print(f"{answered} calls, {args.concurrency} in flight: {rate:.1f} a second of {possible:.1f} possible")
    print(f"Share of possible throughput: {rate / possible:.0%}")


if __name__ == "__main__":
    main()
