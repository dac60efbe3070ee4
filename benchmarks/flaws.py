"""False and missed flaws on simulated plates, half of them diffuse and half struck at a point."""

import argparse
import sys

import numpy as np

import tonti
from tonti.meshes.plates import disc, waves

SIZE, FRAMES, NOISE, CONTRAST = 96, 170, 0.2, -0.1


def inspect(seed, flawed):
    """Whether the flaw was found, how many others were reported, and whether the source was."""
    draw = np.random.default_rng((seed, flawed))
    wavelength, source = draw.uniform(10, 16), draw.uniform(15, SIZE - 15, 2)
    place = source
    while np.linalg.norm(place - source) < 1.5 * wavelength:
        place = draw.uniform(12, SIZE - 12, 2)
    speed = 1 + flawed * CONTRAST * disc(SIZE, place, wavelength / 2)
    clean = waves(speed, FRAMES, wavelength, tuple(source) if seed % 2 else None, seed=seed)
    result = tonti.fit(clean + NOISE * draw.standard_normal(clean.shape), "wave")
    near = np.linalg.norm(result.flaws[["x", "y"]].to_numpy() - place, axis=1) < wavelength / 4
    found = flawed and bool(near.any())
    return found, len(near) - found, len(result.sources) == seed % 2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plates", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.plates)
    sound, flawed = (np.sum([inspect(seed, each) for seed in seeds], 0) for each in (False, True))
    print(f"{len(seeds)} flawless plates: {sound[1]} false flaws")
    print(f"{len(seeds)} flawed plates: {flawed[0]} flaws found, {flawed[1]} false ones")
    print(f"sources counted rightly on {sound[2] + flawed[2]} of {2 * len(seeds)}")
    return int(sound[1] > len(seeds) / 20 or flawed[0] < 0.95 * len(seeds))


if __name__ == "__main__":
    sys.exit(main())
