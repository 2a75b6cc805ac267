"""How often the checks speak, on sound fits and on faulty ones: `python false_alarms.py [FITS]`."""

import sys
import warnings

import numpy as np
import pandas as pd

import lrcli

SIZES = (6, 10, 20, 50, 200, 1000, 10_000)
FAULTS = ("slip", "slip in x", "bend", "funnel")


def simulated(rows: int, fault: str | None, random: np.random.Generator) -> pd.DataFrame:
    """One to three features, uniform or normal or at repeated settings; the first has any fault."""
    inputs = random.uniform(0.5, 10, (min(random.integers(1, 4), rows // 4), rows))
    inputs[1:] = random.normal(5, 2, inputs[1:].shape)
    if random.random() < 0.3:
        inputs[0] = np.resize(np.linspace(0.5, 10, min(rows // 2, 6)), rows)
    x, noise = inputs[0], random.normal(size=rows) * 2
    y = 40 + 3 * x + inputs[1:].sum(axis=0) / 2 + noise * (x / 5 if fault == "funnel" else 1)
    y += 0.3 * (x - 5) ** 2 * (fault == "bend")
    y[rows // 2] *= 10 if fault == "slip" else 1
    x[x.argsort()[rows // 2]] *= 10 if fault == "slip in x" else 1
    return pd.DataFrame({"y": y} | {f"x{at}": values for at, values in enumerate(inputs)})


def verdicts(rows: int, fault: str | None, fits: int) -> tuple[float, float]:
    """The shares of fits with a warning, and with a failed check of the kind at fault."""
    random = np.random.default_rng([rows, len(fault or "")])
    warned = 0
    failed = 0
    kinds = {"bend": ["bend", "lack_of_fit"], "funnel": ["spread"]}.get(fault or "")
    for _ in range(fits):
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always")
            checks = lrcli.fit(simulated(rows, fault, random), target="y", cv=0).report["checks"]
        warned += bool(said)
        failed += any(not kinds or failure["check"] in kinds for failure in checks["failed"])
    return warned / fits, failed / fits


def main() -> None:
    fits = int(sys.argv[1]) if sys.argv[1:] else 1000
    print(f"| Rows | Sound: warned | Sound: failed a check | {' | '.join(FAULTS)} |")
    print("| --: " * (3 + len(FAULTS)) + "|")
    for rows in SIZES:
        cells = [f"{share:.1%}" for share in verdicts(rows, None, fits)]
        for fault in FAULTS:
            warned, failed = verdicts(rows, fault, fits // (1 if rows == 50 else 10))
            cells.append(f"{warned if 'slip' in fault else failed:.0%}")
        print(f"| {rows:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
