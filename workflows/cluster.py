"""Running one job on many blocks: here, or on the workers of a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from typing import Any, NamedTuple

from ..dec import InputError

Job = Callable[[Any], Iterable[Any]]

_SECONDS_TO_CONNECT = 10
_QUEUED_PER_WORKER = 3


class Workers(NamedTuple):
    """`run` chains what a job gives for each item, in order, so sums are the same anywhere."""

    run: Callable[[Job, Iterable[Any]], Iterator[Any]]
    threads: int


@contextmanager
def workers_of(scheduler: Any) -> Iterator[Workers]:
    """`scheduler` is an address, a `distributed.Client` or a cluster; None to work here."""
    if scheduler is None:
        yield Workers(lambda job, items: chain.from_iterable(map(job, items)), 1)
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("a scheduler needs Dask: pip install 'dask[distributed]'") from error
    with ExitStack() as own:
        try:
            client: Any = scheduler if isinstance(scheduler, Client) else None
            client = client or own.enter_context(
                Client(scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
            )
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from error
        if not (threads := _threads(client)):
            raise InputError("the Dask scheduler has no workers")
        yield Workers(lambda job, items: _on_workers(client, job, iter(items)), threads)


def _threads(client: Any) -> int:
    return sum(client.nthreads().values())


def _listed(job: Job, item: Any) -> list[Any]:
    return list(job(item))


def _on_workers(client: Any, job: Job, items: Iterator[Any]) -> Iterator[Any]:
    """Only a few blocks are under way at once, since those held in memory travel as copies.

    The scheduler gives a lost worker's blocks to another.
    """
    from distributed import KilledWorker

    futures = []
    try:
        while True:
            room = _QUEUED_PER_WORKER * max(_threads(client), 1) - len(futures)
            futures += [
                client.submit(_listed, job, i, pure=False) for i in islice(items, max(room, 0))
            ]
            if not futures:
                return
            yield from futures.pop(0).result()
    except KilledWorker as error:
        raise InputError(
            "one block killed every worker that tried it; each thread needs about 1.5 GB, "
            "or a smaller --block"
        ) from error
    finally:
        client.cancel(futures)
