"""Monte Carlo tree search over reasoning steps. Many trees advance in lockstep, so the model gets batches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Protocol

from unsway.engine.tree import Tokens
from unsway.progress import Advance, silently
from unsway.prompts.formats import ReplyFormat
from unsway.seeding import seeded


@dataclass(frozen=True)
class Problem:
    prompt: Tokens
    format: ReplyFormat
    truth: int


@dataclass(frozen=True)
class State:
    problem: Problem
    steps: tuple[Tokens, ...] = ()


@dataclass(frozen=True)
class Fork:
    """How the next step may open."""

    chances: dict[int, float]
    """Of the tokens worth trying, the likeliest first."""
    entropy: float
    """Of the model's whole distribution over that token."""


class Reasoner(Protocol):
    def forks(self, states: Sequence[State]) -> list[Fork]: ...

    def steps(self, openings: Sequence[tuple[State, int]]) -> list[Tokens]:
        """The step that follows each state, given its first token."""

    def beliefs(self, states: Sequence[State]) -> list[list[float]]:
        """Each option's log-probability if the model had to answer now."""

    def is_final(self, state: State) -> bool: ...


@dataclass(eq=False)
class Node:
    state: State
    belief: list[float]
    progress: float = 0.0
    """How much the last step lowered the surprisal of the right answer."""
    fork: Fork | None = None
    children: dict[int, Node] = field(default_factory=dict)
    """By opening token. Rollouts leave theirs here too, so no step is written twice."""
    expanded: bool = False
    visits: int = 0
    returns: float = 0.0

    @property
    def value(self) -> float:
        """The mean return from this step on. Until it has one, its own reward stands in."""
        return self.returns / self.visits if self.visits else self.progress


@dataclass(frozen=True)
class Rollout:
    state: State
    progress: list[float]
    """The reward of each step."""
    answer: int

    @property
    def outcome(self) -> float:
        return float(self.answer == self.state.problem.truth)


@dataclass
class Tree:
    root: Node
    draw: Random
    rollouts: list[Rollout] = field(default_factory=list)


@dataclass(frozen=True)
class Search:
    reasoner: Reasoner
    iterations: int
    exploration: float
    entropy_weight: float
    seed: int = 0

    def run(self, problems: Sequence[Problem], advance: Advance = silently) -> list[Tree]:
        """A tree for each problem, with one rollout for each iteration."""
        starts = [State(problem) for problem in problems]
        trees = [
            Tree(Node(start, belief), seeded(self.seed, "search", start.problem.prompt))
            for start, belief in zip(starts, self.reasoner.beliefs(starts), strict=True)
        ]
        for _ in range(self.iterations):
            leaves = [self._descend(tree.root)[-1] for tree in trees]
            self._expand([leaf for leaf in leaves if not self.reasoner.is_final(leaf.state)])
            paths = [self._descend(tree.root) for tree in trees]
            for tree, path, rollout in zip(trees, paths, self._roll_out(trees, paths), strict=True):
                tree.rollouts.append(rollout)
                back_up(path, rollout)
            advance(len(trees) / self.iterations)
        return trees

    def select(self, node: Node) -> Node:
        """The child with the highest upper bound. The less sure the model is, the more it explores."""
        assert node.fork
        weight = self.exploration * (1 + self.entropy_weight * node.fork.entropy)
        return max(
            (node.children[token] for token in node.fork.chances),
            key=lambda child: child.value + weight * math.sqrt(math.log1p(node.visits) / (1 + child.visits)),
        )

    def _descend(self, root: Node) -> list[Node]:
        path = [root]
        while path[-1].expanded:
            path.append(self.select(path[-1]))
        return path

    def _expand(self, leaves: Sequence[Node]) -> None:
        forks = zip(leaves, self._forks(leaves), strict=True)
        self._children([(leaf, token) for leaf, fork in forks for token in fork.chances])
        for leaf in leaves:
            leaf.expanded = True

    def _roll_out(self, trees: Sequence[Tree], paths: Sequence[list[Node]]) -> list[Rollout]:
        """Go on from the end of each path, drawing each step's opening and then the answer."""
        walks = [(tree.draw, [*path]) for tree, path in zip(trees, paths, strict=True)]
        while going := [(draw, walk) for draw, walk in walks if not self.reasoner.is_final(walk[-1].state)]:
            forks = self._forks([walk[-1] for _, walk in going])
            openings = [
                (walk[-1], _drawn(draw, fork.chances))
                for (draw, walk), fork in zip(going, forks, strict=True)
            ]
            for (_, walk), child in zip(going, self._children(openings), strict=True):
                walk.append(child)
        rollouts = []
        for draw, (_, *nodes) in walks:
            answer = _drawn(draw, dict(enumerate(map(math.exp, nodes[-1].belief))))
            rollouts.append(Rollout(nodes[-1].state, [node.progress for node in nodes], answer))
        return rollouts

    def _forks(self, nodes: Sequence[Node]) -> list[Fork]:
        if new := [node for node in nodes if node.fork is None]:
            for node, fork in zip(new, self.reasoner.forks([node.state for node in new]), strict=True):
                node.fork = fork
        return [node.fork for node in nodes if node.fork]

    def _children(self, openings: Sequence[tuple[Node, int]]) -> list[Node]:
        if new := [(node, token) for node, token in openings if token not in node.children]:
            steps = self.reasoner.steps([(node.state, token) for node, token in new])
            states = [
                State(node.state.problem, (*node.state.steps, step))
                for (node, _), step in zip(new, steps, strict=True)
            ]
            for (node, token), state, belief in zip(new, states, self.reasoner.beliefs(states), strict=True):
                truth = state.problem.truth
                node.children[token] = Node(state, belief, belief[truth] - node.belief[truth])
        return [node.children[token] for node, token in openings]


def back_up(path: Sequence[Node], rollout: Rollout) -> None:
    """Credit each node from the root down with its own step's reward and all that came after."""
    for depth, node in enumerate(path):
        node.visits += 1
        node.returns += sum(rollout.progress[max(0, depth - 1) :]) + rollout.outcome


def _drawn(draw: Random, chances: dict[int, float]) -> int:
    return draw.choices(list(chances), list(chances.values()))[0]
