"""How often `discover` claims a law, exact or approximate, in inputs that have none."""

import argparse
from collections import Counter

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.signal import lfilter

import tonti

KINDS = {
    "white": lambda white, draw: white,
    "heavy tails": lambda white, draw: draw.standard_t(3, white.shape),
    "smoothed": lambda white, draw: gaussian_filter(white, draw.uniform(1.5, 6)),
    "autoregressive": lambda white, draw: lfilter([1], [1, -draw.uniform(0.7, 0.98)], white),
    "random walk": lambda white, draw: white.cumsum(-1),
    "smoothed walk": lambda white, draw: gaussian_filter(white, draw.uniform(1.5, 4)).cumsum(-1),
    "integrated walk": lambda white, draw: white.cumsum(-1).cumsum(-1),
    "shuffled frames": lambda white, draw: draw.permutation(gaussian_filter(white, 3), axis=-1),
}
SHAPES = [(200,), (600,), (3000,), (60, 90), (30, 32, 50)]
NOISES = [0, 0.01, 0.05, 0.2, 0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    seed, total = parser.parse_args().seed, Counter()
    for number, (kind, make) in enumerate(KINDS.items()):
        verdicts = Counter()
        for shape in SHAPES:
            for repeat, noise in enumerate(NOISES):
                draw = np.random.default_rng([seed, number, repeat, *shape])
                values = make(draw.standard_normal(shape), draw)
                values += noise * values.std() * draw.standard_normal(shape)
                verdicts[tonti.discover(values, axes=["x", "y", "t"][-len(shape) :]).verdict] += 1
        print(f"{kind:16}", dict(verdicts), flush=True)
        total += verdicts
    print(f"{total['law'] + total['approximate']} of {total.total()} get law or approximate")


if __name__ == "__main__":
    main()
