"""What the fits of all blocks of a large scan say together."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..inet.fit import MOST_UNEXPLAINED
from ..search.laws import Law
from ..search.verdicts import Verdict
from .block_fits import Outcome

_MOST_FAILING = 0.5
_RARE = 0.02
"""Chance fails a few of many blocks. Those with this share of the signal change no verdict."""
_LIVELY = 0.1
_WORDS: dict[Verdict | None, str] = {
    "law": "holds on",
    "approximate": "is approximate on",
    "none": "fails on",
    None: "cannot be tested on",
}


def _weights(outcomes: Sequence[Outcome]) -> np.ndarray:
    """Each block's share of the signal."""
    signals = np.array([each.signal * (each.verdict is not None) for each in outcomes])
    return (signals / (signals.sum(axis=0) + 1e-300)).mean(axis=1)


def with_shares_of_blocks(law: Law, outcomes: Sequence[Outcome], agree: bool) -> Law:
    """The pooled law with what it leaves of all blocks: their own misfits, and their spread."""
    pairs = zip(_weights(outcomes), outcomes, strict=True)
    fitted = [(w + 1e-300, o.shares) for w, o in pairs if len(o.shares) == len(law.equations)]
    if not fitted:
        return law
    weights, shares = zip(*fitted, strict=True)
    means, equations = np.average(np.minimum(shares, 1), 0, weights).tolist(), []
    for equation, fit, (left, noise) in zip(law.equations, law.solution.fits, means, strict=True):
        spread = 0 if agree else np.vdot(fit.design.gram[1:, 1:], fit.estimate.covariance)
        left += float(spread / fit.lead[0])
        equations.append(replace(equation, unexplained=left, noise=noise, on_sample=False))
    return replace(law, equations=tuple(equations))


def verdict_of_blocks(law: Law, outcomes: Sequence[Outcome], uniform: bool) -> Verdict:
    """Each block counts by its signal. A `uniform` law must explain them with one set of values."""
    verdicts, weights = [outcome.verdict for outcome in outcomes], _weights(outcomes)
    failing, rough = (weights @ [v == each for v in verdicts] for each in ("none", "approximate"))
    left = max(equation.unexplained - equation.noise for equation in law.equations)
    if failing > _MOST_FAILING or (uniform and left > MOST_UNEXPLAINED):
        return "none"
    return "approximate" if failing + rough > _RARE else "law"


def notes_on_blocks(outcomes: Sequence[Outcome], places: Sequence[str]) -> Iterator[str]:
    """How the law fared and what was repaired, each with a place to look at."""
    verdicts, weights = [outcome.verdict for outcome in outcomes], _weights(outcomes)
    counts = (f"{_WORDS[each]} {verdicts.count(each)}" for each in _WORDS if each in verdicts)
    yield f"of {len(outcomes)} blocks, the first law {', '.join(counts)}"
    for verdict in ("none", "approximate"):
        if 0 < verdicts.count(verdict) < len(verdicts):
            strongest = int(np.argmax((weights + 1) * [each == verdict for each in verdicts]))
            yield f"it {_WORDS[verdict]} the samples {places[strongest]}, for example"
            break
    if refusals := Counter(outcome.refusal for outcome in outcomes if outcome.refusal):
        cause = refusals.most_common(1)[0][0]
        yield f"{refusals.total()} of them could not be fitted; the usual cause: {cause}"
    kinds: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for outcome, place in zip(outcomes, places, strict=True):
        for note in outcome.repairs:
            kinds[re.sub(r"[\d.]+|s\b", "", note)].append((place, note))
    for found in kinds.values():
        place, note = found[0]
        yield f"on the samples {place}, {note}" + f"; alike in {len(found)} blocks" * bool(
            found[1:]
        )


def contrasting(outcomes: Sequence[Outcome]) -> list[int]:
    """Up to three lively blocks that differ most: in whether the law holds, and in its values."""
    weights = _weights(outcomes)
    lively = [int(n) for n in np.argsort(-weights) if weights[n] > _LIVELY * weights.max()]
    tallies = {n: tally for n in lively if (tally := outcomes[n].tally) and tally.values}
    chosen = [n for n in lively if outcomes[n].verdict == "none"][:1]
    if tallies:
        names = next(iter(tallies.values())).values
        values = np.real(
            [[each.values.get(name, 0) for name in names] for each in tallies.values()]
        )
        widest = values[:, np.argmax(values.std(axis=0) / (abs(values).mean(axis=0) + 1e-300))]
        chosen += [list(tallies)[widest.argmin()], list(tallies)[widest.argmax()]]
    return list(dict.fromkeys([*chosen, *lively]))[:3]
