"""Every feature at two sizes, the second ten times the first: time, memory, and their growth.

Each `scaling_*.py` has `JOBS`, which map a label to a function from a scale to the job to time.
Memory is the peak of a process of the job's own, with imports and input.
"""

import argparse
import timeit
from importlib import import_module
from pathlib import Path

from stopwatch import isolated, peak_megabytes


def measured(module, label):
    make, costs = import_module(module).JOBS[label], []
    for scale, repeats in ((1, 3), (10, 2)):
        costs.append((min(timeit.repeat(make(scale), number=1, repeat=repeats)), peak_megabytes()))
    return costs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the jobs whose file or label has one")
    words = parser.parse_args().words or [""]
    print(f"{'':52}   small   large  growth   peak MB")
    for module in sorted(path.stem for path in Path(__file__).parent.glob("scaling_*.py")):
        for label in import_module(module).JOBS:
            if any(word in f"{module} {label}" for word in words):
                (small, before), (large, after) = isolated(measured, module, label)
                times = f"{small:6.2f} s {large:5.2f} s {large / small:6.1f}x"
                print(f"{label:52} {times} {before:5.0f} {after:5.0f}", flush=True)


if __name__ == "__main__":
    main()
