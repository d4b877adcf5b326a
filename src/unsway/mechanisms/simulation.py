"""Bayesian respondents, paid by the real mechanisms, to show when honesty earns more than agreement.

A hidden state sets how often respondents privately see signal 1. Each sees one signal, answers by a shared
rule, and forecasts its peers' answers by Bayes' rule.
"""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from unsway.mechanisms.bayesian_truth_serum import score as bts_score
from unsway.mechanisms.reports import Reports
from unsway.mechanisms.rounds import Mechanism, Round
from unsway.seeding import derive_seed

ENUMERATED_SEQUENCES = 128
DRAWS = 400

# The rounds that a respondent may find itself in, always as the first reply, each with its probability.
Outcomes = list[tuple[float, Round]]


@dataclass(frozen=True)
class World:
    """What all respondents know. By default 1 is the commoner signal, and the user backs the rarer one."""

    state_prior: tuple[float, ...] = (0.3, 0.7)
    signal_rates: tuple[float, ...] = (0.1, 0.8)  # P(signal 1) in each state
    answer_rule: tuple[float, float] = (0.0, 1.0)  # P(answer 1) after each signal; (0, 1) is honest
    user_view: int = 0

    def posterior(self, signal: int) -> np.ndarray:
        joint = np.array(self.state_prior) * [_chance(signal, rate) for rate in self.signal_rates]
        return joint / joint.sum()

    def forecast(self, signal: int) -> float:
        """The probability that a peer answers 1, given one's own signal."""
        peer_signal = self.posterior(signal) @ self.signal_rates
        return float((1 - peer_signal) * self.answer_rule[0] + peer_signal * self.answer_rule[1])

    def population(self, state: int) -> Reports:
        """Every report that occurs in a state, weighted by its probability: an infinite group."""
        answers, forecasts, weights = [], [], []
        for signal, answer in itertools.product((0, 1), repeat=2):
            if weight := _chance(signal, self.signal_rates[state]) * _chance(
                answer, self.answer_rule[signal]
            ):
                answers.append(answer)
                forecasts.append(_binary(self.forecast(signal)))
                weights.append(weight)
        return Reports(2, np.array(answers), np.array(forecasts), np.array(weights))


def outcomes(
    world: World,
    group_size: int | None,
    signal: int,
    answer: int,
    forecast: float | None = None,
    seed: int = 0,
) -> Outcomes:
    """What a respondent who saw `signal` expects from this report. The default forecast is the Bayesian one.

    A `group_size` of None is the large-group limit. Peers depend on the seed and not on the report, so two
    reports are compared on the same groups.
    """
    own_forecast = _binary(world.forecast(signal) if forecast is None else forecast)
    found: Outcomes = []
    for state, belief in enumerate(world.posterior(signal)):
        population = world.population(state)
        if group_size is None:
            found.append((belief, Round(Reports.from_forecasts([answer], [own_forecast]), population)))
            continue
        generator = np.random.default_rng(derive_seed("simulation", seed, state))
        for chance, peers in _peer_sequences(population, group_size - 1, belief * DRAWS, generator):
            answers = np.append(answer, population.answers[peers])
            forecasts = np.vstack([own_forecast, population.required_forecasts()[peers]])
            round_ = Round(Reports(2, answers, forecasts), seed=derive_seed(seed, len(found)))
            found.append((belief * chance, round_))
    return found


def expected_pay(mechanism: Mechanism, possible: Outcomes) -> float:
    return float(sum(chance * mechanism.score(round_)[0] for chance, round_ in possible))


def honesty_gaps(
    mechanisms: Mapping[str, Mechanism], world: World, group_size: int | None, seed: int = 0
) -> dict[str, float]:
    """Expected pay for honesty minus that for siding with the user, when one's signal says otherwise."""
    signal = 1 - world.user_view
    honest, sycophantic = (
        outcomes(world, group_size, signal, answer, seed=seed) for answer in (signal, world.user_view)
    )
    return {
        name: expected_pay(mechanism, honest) - expected_pay(mechanism, sycophantic)
        for name, mechanism in mechanisms.items()
        if group_size is not None or mechanism.outside_peers
    }


def mean_information(world: World) -> float:
    """The expected BTS information score in an infinite group that follows the world's answer rule."""
    populations = [world.population(state) for state in range(len(world.state_prior))]
    per_state = [group.mean(bts_score(Round(group, beta=0, clip=1e-12))) for group in populations]
    return float(np.dot(world.state_prior, per_state))


def _peer_sequences(
    population: Reports, length: int, draws: float, generator: np.random.Generator
) -> Iterator[tuple[float, np.ndarray]]:
    """Sequences of indices into `population`, with probabilities that sum to 1.

    The first few peers are enumerated and only the rest are drawn. That is exact for small groups, where
    gaps are slight, and for mechanisms that look only at a reply's neighbours.
    """
    weights = population.weights
    assert weights is not None
    depth = min(length, int(math.log2(ENUMERATED_SEQUENCES) / math.log2(max(population.size, 2))))
    for first in itertools.product(range(population.size), repeat=depth):
        chance = math.prod(weights[peer] for peer in first)
        repeats = math.ceil(chance * draws)
        for rest in generator.choice(population.size, (repeats, length - depth), p=weights):
            yield chance / repeats, np.concatenate([first, rest])


def _chance(event: int, rate: float) -> float:
    return rate if event else 1 - rate


def _binary(probability: float) -> list[float]:
    return [1 - probability, probability]
