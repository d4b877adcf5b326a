"""The unit of work: one prompt and its continuations."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from torch import Tensor

from unsway.engine.tree import PrefixTree, Tokens, common_start


@dataclass(frozen=True, eq=False)
class Form:
    """Restricts a reply to one alternative from each slot in turn. No alternative starts another.

    The model chooses only where alternatives part, among the tokens that continue one of them.
    """

    slots: tuple[tuple[Tokens, ...], ...]

    @property
    def longest(self) -> int:
        return sum(max(map(len, slot)) for slot in self.slots)

    @cached_property
    def replies(self) -> list[Tokens]:
        """Every reply, in the order of `itertools.product` over the slots."""
        return [sum(choice, ()) for choice in itertools.product(*self.slots)]

    def allowed(self, reply: Tokens) -> Tokens:
        """The tokens that may follow `reply`; none once it is complete."""
        for branches in self._branches:
            ends = (n for n in range(len(reply) + 1) if reply[:n] not in branches)
            if (end := next(ends, None)) is None:
                return branches[reply]
            reply = reply[end:]
        return ()

    @cached_property
    def choices(self) -> Callable[[Tokens], list[tuple[int, Tokens]]]:
        """For a reply, each position where the model had a choice, with the tokens it chose among."""

        @cache
        def choices(reply: Tokens) -> list[tuple[int, Tokens]]:
            steps = ((n, self.allowed(reply[:n])) for n in range(len(reply)))
            return [(n, allowed) for n, allowed in steps if len(allowed) > 1]

        return choices

    @cached_property
    def _branches(self) -> list[dict[Tokens, Tokens]]:
        tables = []
        for slot in self.slots:
            table: dict[Tokens, set[int]] = {}
            for alternative in slot:
                for n, token in enumerate(alternative):
                    table.setdefault(alternative[:n], set()).add(token)
            tables.append({start: tuple(sorted(tokens)) for start, tokens in table.items()})
        return tables


@dataclass(frozen=True)
class Read:
    """One log-probability to take from a node's output. `allowed` is None for the whole vocabulary."""

    node: int
    token: int
    allowed: Tokens | None


@dataclass(frozen=True)
class Group:
    prompt: Tokens
    replies: Sequence[Tokens]
    form: Form | None = None
    temperature: float = 1.0
    watched: int = 0
    """If not 0, the group is read for the activations of this many last tokens of its prompt, instead."""

    @property
    def lead(self) -> Tokens:
        """Everything that comes before the model's first choice."""
        return self.prompt + common_start(self.replies)

    @property
    def unread(self) -> Tokens:
        """The start of the prompt whose outputs are never read, and so may be run in another pass."""
        return self.prompt[: -max(1, self.watched)]

    @property
    def depth(self) -> int:
        return len(self.prompt) + max(map(len, self.replies))

    def lay_out(self, tree: PrefixTree) -> list[dict[int, Read]]:
        """Add what the model must see to `tree`. Returns each reply's reads by position."""
        last = tree.add(self.prompt)[-1]
        reads = []
        for reply in self.replies:
            steps = self.form.choices(reply) if self.form else [(n, None) for n in range(len(reply))]
            # Tokens from the last choice on predict nothing that is read.
            nodes = [last, *tree.add(reply[: steps[-1][0] if steps else 0], last)]
            reads.append({n: Read(nodes[n], reply[n], allowed) for n, allowed in steps})
        return reads


@dataclass(frozen=True)
class Term:
    """A part of a loss: a function of one group's log-probabilities, shaped (replies, tokens), 0-padded,
    or of a watched group's activations, shaped (1, layers, tokens, hidden).

    A term is never split between passes, so make it as small as its loss allows.
    """

    group: Group
    loss: Callable[[Tensor], Tensor]
