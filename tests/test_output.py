import errno
import signal
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import tonti
from tonti.workflows.output import LEDGER, netcdf_writer, write_file, write_files


def texts(**contents):
    return {name: lambda path, text=text: path.write_text(text) for name, text in contents.items()}


def held(folder):
    return {p.name: p.is_file() and p.read_text() for p in folder.iterdir() if p.name != LEDGER}


def test_a_set_replaces_its_earlier_self_and_nothing_else(tmp_path):
    (tmp_path / "notes").write_text("mine")
    write_files(tmp_path, texts(a="1", b="1", c="1"))
    write_file(tmp_path / "other", texts(other="1")["other"])
    (tmp_path / "c").write_text("edited")
    assert write_files(tmp_path, texts(a="2")) == [tmp_path / "a"]
    assert held(tmp_path) == {"notes": "mine", "a": "2", "c": "edited", "other": "1"}


@pytest.mark.parametrize("cause", ["not written by tonti", "has changed", "is an input"])
def test_what_is_not_tontis_to_replace_stays(tmp_path, cause):
    if cause != "not written by tonti":
        write_files(tmp_path, texts(b="old"))
    if cause != "is an input":
        (tmp_path / "b").write_text("mine")
    before = held(tmp_path)
    with pytest.raises(tonti.InputError, match=cause):
        write_files(tmp_path, texts(a="new", b="new"), [tmp_path / "b"] * (cause == "is an input"))
    assert held(tmp_path) == before


def test_files_written_beside_the_named_one_are_kept_and_checked(tmp_path):
    def pair(path):
        path.write_text("index")
        path.with_suffix(".h5").write_text("data")

    assert write_file(tmp_path / "a.xdmf", pair) == [tmp_path / "a.xdmf", tmp_path / "a.h5"]
    (tmp_path / "b.h5").write_text("mine")
    with pytest.raises(tonti.InputError, match="not written by tonti"):
        write_file(tmp_path / "b.xdmf", pair)
    assert held(tmp_path) == {"a.xdmf": "index", "a.h5": "data", "b.h5": "mine"}


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "full")])
def test_a_failure_leaves_the_earlier_result_whole(tmp_path, failure):
    def fail(path):
        path.write_text("ha")
        raise failure

    write_files(tmp_path, texts(a="1", b="1"))
    for folder in (tmp_path, tmp_path / "new" / "deeper"):
        with pytest.raises(type(failure)):
            write_files(folder, texts(a="2") | {"b": fail})
    assert held(tmp_path) == {"a": "1", "b": "1"}


def test_ctrl_c_among_the_moves_waits_for_the_last(tmp_path, monkeypatch, request):
    # A job in the background inherits a handler that ignores the signal.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    write_files(tmp_path, texts(a="1", b="1"))
    move = Path.replace
    monkeypatch.setattr(Path, "replace", lambda *p: (signal.raise_signal(signal.SIGINT), move(*p)))
    with pytest.raises(KeyboardInterrupt):
        write_files(tmp_path, texts(a="2", b="2"))
    assert held(tmp_path) == {"a": "2", "b": "2"}


def test_netcdf_that_does_not_fit_on_the_disk_leaves_the_earlier_file(tmp_path):
    resource = pytest.importorskip("resource")
    small, large = (xr.DataArray(np.arange(count), name="u") for count in (10, 100_000))
    write_file(tmp_path / "a.nc", netcdf_writer(small))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        with pytest.raises(OSError, match="cannot write"):
            write_file(tmp_path / "a.nc", netcdf_writer(large))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    xr.testing.assert_identical(xr.load_dataarray(tmp_path / "a.nc"), small)
