import inspect
import re
from pathlib import Path

import pytest

import tonti

ROWS = dict(
    re.findall(
        r"^\| `(\w+)(.*)$", (Path(__file__).parents[1] / "docs/api.md").read_text("utf-8"), re.M
    )
)


def test_the_reference_names_every_export_and_nothing_else():
    assert set(ROWS) == set(tonti.__all__)


@pytest.mark.parametrize("name", tonti.__all__)
def test_what_the_reference_lists_exists(name):
    export, row = getattr(tonti, name), ROWS.get(name, "")
    if inspect.isclass(export):
        members = {*dir(export), *getattr(export, "__dataclass_fields__", ())}
        assert set(re.findall(r"`\.(\w+)", row)) <= members
    else:
        listed = re.findall(r"\w+", row.partition(")")[0])
        assert set(listed) <= set(inspect.signature(export).parameters)
