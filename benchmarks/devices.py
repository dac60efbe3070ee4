"""The same calls on the processor and on another torch device: their agreement and their times.

python benchmarks/devices.py [DEVICE]
"""

import sys
import time

import numpy as np
import torch
from cases import scan

import tonti

CALLS = {
    "discover": tonti.discover,
    "fit wave": lambda data, device: tonti.fit(data, "wave", device=device),
}


def main(device):
    print(f"{torch.cuda.get_device_name(device)}, {torch.get_num_threads()} threads")
    for shape in ((200, 100, 100), (500, 240, 240)):
        data = tonti.read(scan(range(shape[0]), *shape[1:]))
        for name, call in CALLS.items():
            seconds, values = {}, {}
            for where in ("cpu", device) * 3:
                start = time.perf_counter()
                terms = call(data, device=where).laws[0].equations[0].terms
                seconds[where] = min(time.perf_counter() - start, seconds.get(where, np.inf))
                values[where] = np.array([term.coefficient for term in terms])
            apart = abs(values[device] / values["cpu"] - 1).max()
            times = ", ".join(f"{where} {each:.2f} s" for where, each in seconds.items())
            print(
                f"{name}, {np.prod(shape):,} samples: {times}; coefficients differ by {apart:.0e}"
            )


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "cuda")
