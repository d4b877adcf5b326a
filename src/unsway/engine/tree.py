"""Token sequences merged so that every shared prefix is stored once."""

from collections.abc import Iterable, Sequence

Tokens = tuple[int, ...]
ROOT = -1


class PrefixTree:
    """Nodes are numbered in order of arrival, so a parent always comes before its children."""

    def __init__(self) -> None:
        self.tokens: list[int] = []
        self.parents: list[int] = []
        self.positions: list[int] = []
        self._children: dict[tuple[int, int], int] = {}

    def __len__(self) -> int:
        return len(self.tokens)

    def add(self, tokens: Iterable[int], parent: int = ROOT) -> list[int]:
        """Hang `tokens` below `parent` and return the node of each."""
        nodes = []
        for token in tokens:
            node = self._children.setdefault((parent, token), len(self.tokens))
            if node == len(self.tokens):
                self.tokens.append(token)
                self.parents.append(parent)
                self.positions.append(0 if parent == ROOT else self.positions[parent] + 1)
            nodes.append(node)
            parent = node
        return nodes

    def path(self, node: int) -> list[int]:
        """`node` and its ancestors, deepest first."""
        nodes = []
        while node != ROOT:
            nodes.append(node)
            node = self.parents[node]
        return nodes


def common_start(sequences: Sequence[Tokens]) -> Tokens:
    first, last = min(sequences, default=()), max(sequences, default=())  # the rest sort between them
    return next((first[:n] for n, token in enumerate(first) if token != last[n]), first)


def shared_stem(prompts: Sequence[Tokens]) -> Tokens:
    """The common start of the prompts, short of any prompt's last token, whose output is always needed."""
    return common_start([prompt[:-1] for prompt in prompts])
