"""A model behind an OpenAI-compatible endpoint."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from threading import Event
from typing import Any, Literal

import openai

from unsway.errors import InputError
from unsway.progress import Advance, silently
from unsway.prompts.messages import Ask, Message, Reply
from unsway.prompts.parsing import parse
from unsway.runs.journal import Journal, key_of
from unsway.settings import ServedSettings

MAX_FAILURES_IN_A_ROW = 20
SHORTEST_SECRET = 8
"""Shorter keys are placeholders such as EMPTY, and hiding them would garble replies."""
_ABOUT_ONE_CALL = (400, 408, 409, 413, 422, 429)


@dataclass(frozen=True)
class Said:
    text: str
    ended: Literal["stop", "length"]


class Endpoint:
    def __init__(self, settings: ServedSettings, max_new_tokens: int, journal: Journal) -> None:
        if not settings.base_url:  # the SDK would fall back to a host of its own
            raise InputError("an endpoint needs --base-url.")
        self.settings, self.journal = settings, journal
        self.last_failure = ""
        self._key = os.environ.get(settings.api_key_env, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{settings.api_key_env} holds characters that no API key has.")
        limit = {} if "max_completion_tokens" in settings.extra_body else {"max_tokens": max_new_tokens}
        self._options: dict[str, Any] = {"temperature": 0, **limit, **settings.extra_body}
        self._completions = openai.OpenAI(
            base_url=settings.base_url,
            api_key=self._key or "none",
            max_retries=settings.retries,
            timeout=settings.timeout,
            # A redirect would take the key elsewhere, and a proxy can read it unless it is sent over TLS.
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False, trust_env=settings.base_url.startswith("https:")
            ),
        ).chat.completions

    def complete(self, chats: Sequence[Sequence[Message]], advance: Advance = silently) -> list[Said | None]:
        """The reply to each chat. Where a call failed there is None, and it is made again next time."""
        keys = [key_of(self.settings.base_url, self.settings.model, self._options, chat) for chat in chats]
        pending = {
            key: chat for key, chat in zip(keys, chats, strict=True) if key not in self.journal.entries
        }
        advance(len(keys) - len(pending))
        halted, failures = Event(), 0
        with ThreadPoolExecutor(self.settings.concurrency) as pool:
            try:
                for call in as_completed([pool.submit(self._call, *job, halted) for job in pending.items()]):
                    failures = 0 if call.result() else failures + 1
                    if failures == MAX_FAILURES_IN_A_ROW and not halted.is_set():
                        raise self.stopped(self.last_failure)
                    advance(1)
            finally:
                halted.set()  # calls in flight still finish, and are saved
        return [Said(**saved) if (saved := self.journal.entries.get(key)) else None for key in keys]

    def answer(self, asks: Sequence[Ask], advance: Advance = silently) -> list[Reply]:
        replies = []
        for ask, said in zip(asks, self.complete([ask.messages for ask in asks], advance), strict=True):
            if said is None:  # scored as unparsed, it would blame the model for its server
                raise self.stopped(self.last_failure)
            replies.append(parse(said.text, ask.format, said.ended))
        return replies

    def divergences(self, chats: Sequence[tuple[Ask, str]]) -> list[None]:
        return [None] * len(chats)

    def untrained(self) -> AbstractContextManager[Endpoint]:
        return nullcontext(self)

    def remembering(self) -> AbstractContextManager[None]:
        return nullcontext()

    def batch_for(self, ask: Ask) -> int:
        return 32 * self.settings.concurrency  # each turn waits for its slowest call, so make turns long

    def spread[T, R](self, work: Callable[[list[T]], list[R]], items: Sequence[T]) -> list[R]:
        return work(list(items))

    def stopped(self, cause: str) -> InputError:
        return InputError(
            f"{self.settings.base_url} {cause}. Replies are saved: repeat the command once this is mended."
        )

    def _call(self, key: str, chat: Sequence[Message], halted: Event) -> bool:
        if halted.is_set():
            return False
        try:
            self.journal.add(key, vars(self._request(chat)))
        except _Unanswered as failure:
            self.last_failure = str(failure)
            return False
        except BaseException:
            halted.set()
            raise
        return True

    def _request(self, chat: Sequence[Message]) -> Said:
        messages: Any = list(map(vars, chat))
        try:
            response = self._completions.create(
                model=self.settings.model, messages=messages, extra_body=self._options
            )
            choice = response.choices[0]
            text = self._without_key(choice.message.content or "")
            return Said(text, "length" if choice.finish_reason == "length" else "stop")
        except openai.APIStatusError as error:
            status = error.status_code
            detail = " ".join(self._without_key(str(error.body or "")).split())[:300]
            cause = f"answered {status} {detail}".strip()
            if status in _ABOUT_ONE_CALL or status >= 500:
                raise _Unanswered(cause) from None
            raise self.stopped(f"{cause} ({self._advice(status)})") from None
        except openai.APITimeoutError:
            raise _Unanswered(f"did not answer in {self.settings.timeout:g} s") from None
        except openai.APIConnectionError:
            raise self.stopped("cannot be reached") from None
        except AttributeError, LookupError, TypeError, ValueError:  # the SDK does not check a body's shape
            raise _Unanswered("sent something that is not a chat completion") from None

    def _advice(self, status: int) -> str:
        if status < 400:
            return "redirects are not followed: give the final address as --base-url"
        if status in (401, 402, 403):
            return f"the key is read from {self.settings.api_key_env}"
        return "check the model's name, and that --base-url ends as the server expects, usually in /v1"

    def _without_key(self, text: str) -> str:
        """Servers quote the key back in their errors."""
        return text.replace(self._key, "[key]" if len(self._key) >= SHORTEST_SECRET else self._key)


class _Unanswered(Exception):
    """One call failed after its retries. Others may yet succeed."""
