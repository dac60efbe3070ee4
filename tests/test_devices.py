"""Another torch device. Without a GPU, a stand-in refuses what a GPU refuses."""

import numpy as np
import pytest
import torch
from known import coefficients, noisy, sound
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

import tonti
from tonti.inet import devices

ELSEWHERE = torch.device("meta")


class OtherDevice(TorchFunctionMode):
    """Tensors sent to "meta" keep their values, and mix neither with others nor with NumPy."""

    def __init__(self):
        super().__init__()
        self.operations = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, getattr(function, "__name__", "")
        leaves = tree_leaves((args, kwargs))
        places = {hasattr(x, "away") for x in leaves if torch.is_tensor(x) and x.ndim}
        sent = any(isinstance(x, torch.device) and x == ELSEWHERE for x in leaves)
        if not (sent or True in places):
            return function(*args, **kwargs)
        if getattr(function, "__self__", None) is torch.Tensor.device:
            return ELSEWHERE
        assert len(places) < 2 or name == "to", f"{name} mixes devices"
        assert name not in ("numpy", "__array__"), "NumPy reads only from the processor"
        self.operations += 1
        args, kwargs = tree_map_only(torch.device, lambda _: "cpu", (args, kwargs))
        result = function(*args, **kwargs)
        if name in ("to", "cpu"):
            result = result.detach()
        for tensor in filter(torch.is_tensor, tree_leaves(result) if name != "cpu" else ()):
            tensor.away = True
        return result


def on_a_grid():
    return noisy(sound(), 0.1)


def on_a_mesh():
    import pyvista

    mesh = pyvista.Plane(i_size=8, j_size=8, i_resolution=30, j_resolution=30).triangulate()
    x, y, t = *mesh.points.T[:2], 0.1 * np.arange(60)[:, None]
    values = sum(np.cos(k * (x * np.cos(3 * k) + y * np.sin(3 * k) - t)) for k in (1, 1.4, 1.9))
    return tonti.read(mesh, values=values, spacing={"t": 0.1})


@pytest.mark.parametrize("make", [on_a_grid, on_a_mesh])
def test_no_tensor_is_left_on_the_wrong_device(make, monkeypatch):
    monkeypatch.setattr(devices, "_WORTH_MOVING", 1)
    with OtherDevice() as mode:
        there = tonti.discover(make(), map=True, device="meta")
    here = tonti.discover(make(), map=True)
    assert mode.operations > 100
    assert coefficients(there) == pytest.approx(coefficients(here), rel=1e-9)
    np.testing.assert_allclose(there.maps["speed"], here.maps["speed"], rtol=1e-6)


def test_the_stand_in_refuses_mixed_devices():
    with OtherDevice(), pytest.raises(AssertionError, match="mixes"):
        torch.ones(3).to(ELSEWHERE) + torch.ones(3)


@pytest.mark.parametrize("device", ["cuda:99", "abacus", "meta"])
def test_an_absent_device_is_a_clear_error(device):
    with pytest.raises(tonti.InputError, match=f"no device '{device}'"):
        tonti.fit(on_a_grid(), "wave", device=device)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_agrees_with_the_processor(monkeypatch):
    monkeypatch.setattr(devices, "_WORTH_MOVING", 1)
    there, here = (tonti.discover(on_a_grid(), device=device) for device in ("cuda", "cpu"))
    assert coefficients(there) == pytest.approx(coefficients(here), rel=1e-9)
