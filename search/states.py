"""The graph of hypotheses that a search explored."""

from dataclasses import dataclass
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
    net: Net
    penalty: float
    complete: bool = False
    error: float | None = None
    rank: int | None = None

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"net": self.net.to_dict()}
