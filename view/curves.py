"""Fitted links as plots."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure


def curves_figure(curves: Sequence[Any]) -> Figure:
    """A panel for each curve: a line with its 95% band, or a map over two inputs."""
    figure = Figure(figsize=(4.6 * len(curves), 3.4), dpi=150, layout="constrained")
    for axes, curve in zip(figure.subplots(1, len(curves), squeeze=False)[0], curves, strict=True):
        *inputs, values, errors = curve.table(161 if len(curve.inputs) == 1 else 21).to_numpy().T
        names = [*curve.inputs, f"{curve.name}({', '.join(curve.inputs)})"]
        units = [*curve.input_units, curve.unit]
        labels = [f"{n} [{unit}]" if unit else n for n, unit in zip(names, units, strict=True)]
        if len(inputs) == 1:
            axes.fill_between(*inputs, values - 2 * errors, values + 2 * errors, alpha=0.3, lw=0)
            axes.plot(*inputs, values)
        else:
            middle = (inputs[2] == inputs[2][len(values) // 2]) if inputs[2:] else slice(None)
            image = axes.tricontourf(inputs[0][middle], inputs[1][middle], values[middle], 16)
            figure.colorbar(image).set_label(labels[-1], parse_math=False)
        axes.set_xlabel(labels[0], parse_math=False)
        axes.set_ylabel(labels[1], parse_math=False)
    return figure
