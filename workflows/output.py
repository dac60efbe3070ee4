"""Writing files: they appear whole or not at all, and replace only tonti's own.

A hidden ledger in each folder holds the digests of what tonti wrote there. A file that the user
has since edited no longer matches, and so counts as theirs.
"""

import hashlib
import io
import json
import os
import signal
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ..dec import InputError

Location = str | os.PathLike[str]
Writer = Callable[[Path], object]
Ledger = dict[str, dict[str, str]]
"""For each file's name, its digests, each with the first name of the set it was written in."""

FORMAT = {"format": "tonti-result", "format_version": 1}
RESULT_FILES = "result.json", "maps.nc", "maps.vtu", "residual.png", "report.html"
LEDGER = ".tonti"


def write_files(
    folder: Location, writers: Mapping[str, Writer], inputs: Iterable[Location] = ()
) -> list[Path]:
    """Call each writer, in order, with a path of its name; move all they wrote into `folder`.

    A writer may write nothing, add files beside its own, or read those written before. The first
    name identifies the set: what an earlier set of that name had, and this one lacks, is removed.
    """
    folder, inputs = Path(folder), list(inputs)
    check_folder(folder, writers, inputs)
    with _staging(folder) as staging:
        for name, write in writers.items():
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            write(staging / name)
        found = [p.relative_to(staging).as_posix() for p in staging.rglob("*") if p.is_file()]
        names = [*(name for name in writers if name in found), *sorted(set(found) - set(writers))]
        check_folder(folder, set(names) - set(writers), inputs)
        _commit(staging, folder, names, next(iter(writers)), inputs)
    return [folder / name for name in names]


def write_file(path: Location, write: Writer, inputs: Iterable[Location] = ()) -> list[Path]:
    """`write_files` for one file, and whatever its format keeps beside it."""
    return write_files(Path(path).parent, {Path(path).name: write}, inputs)


def text_writer(text: str) -> Writer:
    return lambda path: path.write_text(text, "utf-8", "replace")


def json_writer(content: Any) -> Writer:
    return text_writer(json.dumps(content, indent=2, allow_nan=False) + "\n")


def netcdf_writer(content: Any) -> Writer:
    """For an xarray object. It is encoded in memory, since HDF5 crashes on a full disk."""

    def write(path: Path) -> None:
        content.to_netcdf(encoded := io.BytesIO(), engine="h5netcdf")
        path.write_bytes(encoded.getbuffer())

    return write


def check_folder(
    folder: Location, names: Iterable[str] = RESULT_FILES, inputs: Iterable[Location] = ()
) -> None:
    """Refuse names whose writing would destroy an input, or something that tonti did not write."""
    ledger, inputs = _ledger(Path(folder)), list(inputs)
    for name in names:
        path = Path(folder, name)
        if any(os.path.lexists(parent) and not parent.is_dir() for parent in path.parents):
            raise InputError(f"{path.parent} cannot be a folder: a file is in the way")
        if _among(path, inputs):
            raise InputError(f"{path} is an input; choose another place for the output")
        if os.path.lexists(path) and _digest(path) not in ledger.get(name, ()):
            raise InputError(
                f"{path} was not written by tonti, or has changed since; "
                "move it or choose another place for the output"
            )


def _commit(
    staging: Path, folder: Path, names: list[str], lead: str, inputs: list[Location]
) -> None:
    before, new = _ledger(folder), {name: {_digest(staging / name): lead} for name in names}
    outdated = [
        name
        for name, digests in before.items()
        if name not in new
        and lead in digests.values()
        and _digest(folder / name) in digests
        and not _among(folder / name, inputs)
    ]
    kept = {n: d for n, d in before.items() if n not in outdated and (folder / n).exists()}
    # Until the last file has moved, both versions count as tonti's, in case the process is killed.
    json_writer(before | {n: before.get(n, {}) | new[n] for n in new})(staging / f"{LEDGER}-both")
    json_writer(kept | new)(staging / LEDGER)
    for name in (*names, LEDGER, f"{LEDGER}-both"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (staging / name).open("r+b") as file:
            os.fsync(file.fileno())  # some file systems report a full disk only now
    with _uninterrupted():
        (staging / f"{LEDGER}-both").replace(folder / LEDGER)
        for name in names:
            (staging / name).replace(folder / name)
        for name in outdated:
            (folder / name).unlink()
        (staging / LEDGER).replace(folder / LEDGER)


def _ledger(folder: Path) -> Ledger:
    try:
        entries = json.loads((folder / LEDGER).read_bytes()).items()
        inside = folder.resolve()
        return {n: dict(d) for n, d in entries if inside in (folder / n).resolve().parents}
    except (OSError, ValueError, TypeError, AttributeError):
        return {}


def _digest(path: Path) -> str:
    if path.is_symlink() or not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _among(path: Path, inputs: Iterable[Location]) -> bool:
    return path.exists() and any(os.path.exists(each) and path.samefile(each) for each in inputs)


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """A folder on the same file system. Folders made for it go again if they stay empty."""
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=f"{LEDGER}-") as name:
            yield Path(name)
    except OSError as error:
        if not error.errno:
            raise
        raise OSError(
            error.errno, f"cannot write to {folder}: {os.strerror(error.errno)}"
        ) from error
    finally:
        for path in made:
            with suppress(OSError):
                path.rmdir()


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C takes effect only afterwards."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    previous = signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
        if caught:
            signal.raise_signal(signal.SIGINT)
