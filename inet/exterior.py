"""The coboundary of the continuum (d/dt, grad, curl, div), over any kind of scalar."""

from abc import ABC, abstractmethod
from typing import Any

from .net import SPACE, TIME, Components, Net, Variable


class ContinuumReading(ABC):
    """The rules that do not depend on how a scalar function is represented."""

    def __init__(self, net: Net) -> None:
        self.net = net

    @abstractmethod
    def derivative(self, scalar: Any, direction: str) -> Any: ...

    def coboundary(self, value: Components, source: Variable, factor: int) -> Components:
        if factor == TIME:
            return {component: self.derivative(scalar, "t") for component, scalar in value.items()}
        image: Components = {}
        dual = source.type[SPACE].dual
        for component, scalar in value.items():
            for direction in self.net.space:
                if (direction in component) != dual:
                    continue
                # A dual component is indexed by a primal cell, so its d goes to that cell's faces.
                toggled = set(component) ^ {direction}
                target = "".join(letter for letter in self.net.space if letter in toggled)
                flips = component[::-1].index(direction) if dual else target.index(direction)
                part = self.derivative(scalar, direction) * (-1) ** flips
                image[target] = image[target] + part if target in image else part
        return image
