from itertools import combinations

import numpy as np
import pytest
import sympy

from tonti.inet import symbolic
from tonti.search.astar import search
from tonti.search.moves import routes
from tonti.search.vocabulary import Vocabulary


def test_tonti_diagrams_cost_nothing_and_departures_cost_more():
    penalty = {orders: route.penalty for orders, route in routes("xy").items()}
    assert penalty[0, 0] == penalty[2, 0] == penalty[0, 2] == 0
    assert 0 < penalty[1, 0] < penalty[3, 0]
    assert 0 < penalty[0, 1] < penalty[4, 0]


def test_the_moves_build_the_operators_of_vector_calculus():
    vocabulary = Vocabulary("u", 2, ["u"], [], "xy", 4)
    x, y, t = sympy.symbols("x y t")
    u = sympy.Function("u")(x, y, t)

    def lap(f):
        return f.diff(x, 2) + f.diff(y, 2)

    built = set()
    for index in range(1, len(vocabulary.columns)):
        (term,) = symbolic.equations(vocabulary.net([index]))
        built.add(term.subs(dict.fromkeys(term.free_symbols - {x, y, t}, 1)))
    wanted = [u**3, lap(u), lap(lap(u)), lap(u).diff(t), lap(u**2), u.diff(x, y), (u**2).diff(y)]
    wanted += [u.diff(x) ** 2 + u.diff(y) ** 2, u.diff(t) ** 3, (u**3).diff(t), lap(u).diff(x)]
    assert {sympy.expand(term) for term in wanted} <= built


@pytest.mark.parametrize("seed", range(8))
def test_pruning_loses_nothing_against_exhaustive_search(seed):
    vocabulary = Vocabulary("u", 2, ["u"], ["u"], "", 0)
    draw, count = np.random.default_rng(seed), len(vocabulary.columns)
    values = draw.standard_normal((60, count)) @ (
        np.eye(count) + 0.5 * draw.standard_normal((count, count))
    )
    values[:, 0] = values[:, 1:] @ (
        draw.standard_normal(count - 1) * (draw.random(count - 1) < 0.4)
    )
    values[:, 0] += draw.standard_normal(60)

    losses = {}
    for size in range(1, len(vocabulary.steps) + 1):
        for chosen in map(list, combinations(range(len(vocabulary.steps)), size)):
            if all(set(vocabulary.steps[step].requires) <= set(chosen) for step in chosen):
                used = values[:, vocabulary.incidence[chosen].any(axis=0)]
                error = np.square(
                    values[:, 0] - used @ np.linalg.lstsq(used, values[:, 0])[0]
                ).sum()
                penalty = sum(vocabulary.steps[step].penalty for step in chosen)
                penalty += vocabulary.surcharges[np.ix_(chosen, chosen)].sum() / 2
                losses[frozenset(chosen)] = penalty + 2 * np.log(error)

    outcome = search(vocabulary, values.T @ values, lambda error: 2 * np.log(error), margin=0.5)
    near_best = {steps: loss for steps, loss in losses.items() if loss < min(losses.values()) + 0.5}
    found = {hypothesis.steps: hypothesis.loss for hypothesis in outcome.ranked}
    assert {steps: found[steps] for steps in near_best} == pytest.approx(near_best)
    assert outcome.complete
    assert outcome.visited < len(losses)
