import sys

import pytest

from tonti.workflows.cli import main


@pytest.fixture
def command(monkeypatch, capsys):
    """Run `tonti` in this process: exit status, standard output and standard error."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["tonti", *map(str, arguments)])
        status = main()
        return status, *capsys.readouterr()

    return run
