"""Lines of a scan that were triggered out of step."""

import numpy as np
import pytest
from known import noisy, plane_waves, steps

import tonti
from tonti.inet.delays import without_delays

AXES = {"x": steps(48, 0.25), "y": steps(44, 0.25), "t": steps(140, 0.1)}


def scan(lag=0.0):
    axes = AXES | {"t": AXES["t"] - 0.1 * lag}
    waves = plane_waves(lambda k: 1.5j * np.linalg.norm(k), (1.2, 2.8), 16, **axes)
    return waves.assign_coords(t=AXES["t"]).transpose("t", "x", "y")


@pytest.mark.parametrize(
    ("lines", "lag"),
    [({"x": [20]}, 1), ({"y": [9, 30]}, -3), ({"x": [20]}, 0.5), ({"y": slice(1, None, 2)}, 1)],
)
def test_late_lines_are_moved_back(lines, lag):
    late, notes = scan(), []
    late[lines] = scan(lag)[lines]
    data = without_delays(tonti.read(noisy(late, 0.05)), notes)
    errors = (data.fields[0].values - scan().to_numpy())[~data.unmeasured.ravel()]
    assert errors.std(axis=0).max() < 0.07 * scan().std() and len(notes) == 1


def test_a_line_source_and_a_sound_scan_stay_as_they_are():
    sound = scan()
    outgoing = sum(np.cos(w * (sound.t - abs(sound.x - 6) / 1.5) + 0 * sound.y) for w in (2, 3, 4))
    for field in (sound, outgoing.rename("u")):
        data = tonti.read(noisy(field, 0.05))
        assert without_delays(data, []) is data
