from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from known import motion, noisy

import tonti
from tonti.inet.library import LIBRARY
from tonti.inet.stock import STOCK
from tonti.view.typeset import as_html, as_mathtext


def groups(svg, *kinds):
    return [g for g in ElementTree.fromstring(svg).findall("{*}g") if g.get("class") in kinds]


def cards(svg, kinds=("measured", "latent", "balance")):
    """Each card's text, and its corners."""
    found = []
    for card in groups(svg, *kinds):
        x, y, width, height = (float(card[0].get(name)) for name in ("x", "y", "width", "height"))
        found.append(("".join(card.itertext()), np.array([[x, y], [x + width, y + height]])))
    return found


def ends(arrow):
    line, head = (np.array([p.split(",") for p in e.get("points").split()], float) for e in arrow)
    return line[0], head[0]


def overlap(boxes):
    return any((a[0] < b[1]).all() and (b[0] < a[1]).all() for a, b in combinations(boxes, 2))


def test_maxwell_is_drawn_as_tonti_drew_it():
    svg = tonti.diagram("maxwell")
    place = {
        name: next(box.mean(axis=0) for text, box in cards(svg) if phrase in text)
        for name, phrase in {"E": "intervalsE", "B": "instantsB", "D": "D =", "H": "H ="}.items()
    }
    assert place["E"][1] == pytest.approx(place["D"][1], abs=0.2)
    assert place["B"][1] == pytest.approx(place["H"][1], abs=0.2)
    assert max(place["E"][0], place["B"][0]) < min(place["D"][0], place["H"][0])
    assert [a[1] == b[1] for a, b in map(ends, groups(svg, "link"))] == [True, True]
    vertical = [
        np.sign(b[1] - a[1]) for a, b in map(ends, groups(svg, "coboundary")) if a[0] == b[0]
    ]
    assert sorted(vertical) == [-1, 1]  # primal degrees rise downwards, and dual ones upwards
    assert len(groups(svg, "loop")) == len(groups(svg, "balance")) == 2


@pytest.mark.parametrize("law", [*STOCK, *LIBRARY])
def test_cards_are_apart_and_arrows_join_them(law):
    svg = tonti.diagram(law)
    boxes = [box for _, box in cards(svg)]
    assert not overlap(boxes)
    for arrow in groups(svg, "coboundary", "link", "diagonal", "loop"):
        for end in ends(arrow):
            assert any(((box[0] - 7 < end) & (end < box[1] + 7)).all() for box in boxes)


def test_a_result_gives_its_values_and_its_search():
    result = tonti.explore(noisy(motion(lambda q, v: -9 * np.sin(q), 2.5, 20), 0.001))
    text = "".join(ElementTree.fromstring(tonti.diagram(result)).itertext())
    assert float(text.partition("a = ")[2].split()[0]) == pytest.approx(9, rel=1e-3)
    svg = tonti.diagram(result.search)
    ranked = sorted(text.split("rank ")[1][0] for text, _ in cards(svg, ["ranked"]))
    assert ranked == [str(rank + 1) for rank in range(len(result.laws))]
    assert cards(svg, ["incomplete"])
    assert not overlap([box for _, box in cards(svg, ["ranked", "complete", "incomplete"])])


def test_the_command_writes_svg(command, tmp_path):
    assert command("diagram", "wave", "--space", "xy", "--out", tmp_path / "wave.svg")[0] == 0
    assert (tmp_path / "wave.svg").read_text("utf-8") == command(
        "diagram", "wave", "--space", "xy"
    )[1]


def test_formulas_are_typeset():
    html = as_html("theta_tt = -9597000 lap(u) + 2e-05 u**2").replace("\u00a0", " ")
    assert html == (
        "<i>θ</i><sub>tt</sub> = −9.597×10<sup>6</sup> ∇<sup>2</sup><i>u</i>"
        " + 2×10<sup>−5</sup> <i>u</i><sup>2</sup>"
    )


@pytest.mark.parametrize("name", ["<b>&", "$\\input{x}$ 50%", "a^b^2**3 _ __ ~#'", "x_1_t**2**2"])
def test_any_name_can_be_typeset(name):
    from matplotlib.mathtext import MathTextParser

    assert "<b>" not in as_html(name)
    assert MathTextParser("path").parse(as_mathtext(f"{name}: u_t = u")).width > 0
