"""Options that several commands share."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Any

Group = Callable[..., dict[str, Any]]
"""Its parameters are options of the command line; it returns keywords of the Python API."""


def with_options(*groups: Group) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command the groups' options. It receives their keywords in its `**options`."""
    members = [(group, signature(group).parameters) for group in groups]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def run(**given: Any) -> None:
            for group, names in members:
                given |= group(**{name: given.pop(name) for name in names})
            command(**given)

        own = [p for p in signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
        shared = [parameter for _, names in members for parameter in names.values()]
        parameters = [p.replace(kind=Parameter.KEYWORD_ONLY) for p in own + shared]
        run.__dict__["__signature__"] = Signature(parameters)
        run.__annotations__ = {p.name: p.annotation for p in parameters}
        return run

    return decorate
