"""Where the products of rows and samples are computed: on the processor, or on an accelerator."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor

from ..dec import InputError

_WORTH_MOVING = 200_000
_chosen = ContextVar("device", default=torch.device("cpu"))  # noqa: B039


@contextmanager
def computing_on(name: str) -> Iterator[None]:
    try:
        device = torch.device(name)
        float(torch.ones(1, dtype=torch.float64, device=device).sum())
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise InputError(
            f"torch {torch.__version__} has no device {name!r} with double precision here; "
            "cpu always works"
        ) from error
    token = _chosen.set(device)
    try:
        yield
    finally:
        _chosen.reset(token)


def on_device(values: Tensor) -> Tensor:
    """The values where they should be multiplied. Few are not worth the journey."""
    return values.to(_chosen.get()) if values.numel() >= _WORTH_MOVING else values
