"""Run a reader in a child process, since VTK's and SciPy's can crash on a damaged file.

The child is kept for later calls. Only the objects that it built travel back, never a file's bytes.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from ...dec import InputError
from .failures import reported

_T = TypeVar("_T")

_children: dict[int, subprocess.Popen[bytes]] = {}
_lock = threading.Lock()


def isolated(reader: Callable[[Path], _T]) -> Callable[[Path], _T]:
    def read(path: Path) -> _T:
        with _lock:
            try:
                answer = _ask(reader, path.absolute())
            except (EOFError, BrokenPipeError, pickle.UnpicklingError) as error:
                _stop()
                raise InputError("it is damaged or incomplete: its reader crashed on it") from error
            except BaseException:
                # The answer to an interrupted call must not reach the next one.
                _stop()
                raise
        if isinstance(answer, InputError):
            raise answer
        return answer

    return read


def _ask(reader: Callable[[Path], _T], path: Path) -> _T | InputError:
    # A forked process must not share its parent's child.
    child = _children.get(os.getpid())
    if child is None or child.poll() is not None:
        _stop()
        child = _children[os.getpid()] = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        )
    assert child.stdin and child.stdout
    pickle.dump((reader, path), child.stdin)
    child.stdin.flush()
    return pickle.load(child.stdout)


@atexit.register
def _stop() -> None:
    if child := _children.pop(os.getpid(), None):
        with suppress(OSError), child:
            child.kill()


def serve() -> None:
    """Answer requests until the parent goes."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    while True:
        reader, path = pickle.load(sys.stdin.buffer)
        try:
            with reported(f"read {path.name}"):
                answer = reader(path)
        except InputError as error:
            answer = error
        pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()
