"""How often `discover` finds the right law in noise, and how close its coefficients come."""

import numpy as np
from cases import chosen, noisy

import tonti

TRUTHS = {
    "burgers": {"u*u_x": 1, "u_xx": -0.1},
    "kdv": {"u*u_x": 6, "u_xxx": 1},
    "ks": {"u*u_x": 1, "u_xx": 1, "u_xxxx": 1},
    "wave": {"lap(u)": -(3.1**2)},
}


def main():
    fields, repeats = chosen(__doc__, repeats=60)
    print("case     noise  right  median error  within 95% intervals")
    for name, clean in fields.items():
        for level in (0.5, 1):
            errors, covered, truth = [], [], TRUTHS[name]
            for seed in range(repeats):
                result = tonti.discover(noisy(clean, level, seed))
                terms = result.laws[0].equations[0].terms[1:] if result.verdict == "law" else ()
                if {term.term for term in terms} == set(truth):
                    errors.append(max(abs(t.coefficient / truth[t.term] - 1) for t in terms))
                    covered += [abs(t.coefficient - truth[t.term]) < 1.96 * t.stderr for t in terms]
            found = f"{len(errors):3}/{repeats} {np.median(errors):12.3%} {np.mean(covered):12.0%}"
            print(f"{name:8} {level:5.0%} {found}", flush=True)


if __name__ == "__main__":
    main()
