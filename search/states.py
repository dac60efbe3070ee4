"""The graph of hypotheses that a search explored."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from ..inet.net import Net


@dataclass(frozen=True)
class State:
    """A net that `move` made from its first parent.

    It is `complete` if its paths meet in a constraint. Then `error` is the share that it leaves,
    noise aside, and `rank` is the place of its law in the result, counted from 1.
    """

    index: int
    parents: tuple[int, ...]
    move: str
    build: Callable[[], Net] = field(repr=False, compare=False)
    penalty: float
    complete: bool = False
    error: float | None = None
    rank: int | None = None

    @cached_property
    def net(self) -> Net:
        return self.build()

    def to_dict(self) -> dict[str, Any]:
        """Plain data. The moves along its parents give its net."""
        return {each.name: getattr(self, each.name) for each in fields(self) if each.repr}
