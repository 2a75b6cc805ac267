"""The families of basis functions. A new one is a class here, and a name in `--basis`."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from lrcli.core.arrays import Floats
from lrcli.design.arithmetic import sigmoid, sinc
from lrcli.errors import DataError, UsageError
from lrcli.formula.expression import parsed
from lrcli.formula.terms import PERIODS, Basis, check_term_count
from lrcli.formula.tree import PRECEDENCE, spelled
from lrcli.text import listed, plain_number, visible

Settings = dict[str, Any]


class Family(ABC):
    """One basis of a formula. `place` fills in the settings that the user left to the data."""

    settings: ClassVar[tuple[str, ...]]
    several_inputs: ClassVar[bool] = False
    is_bounded: ClassVar[bool] = True  # within ±1

    def __init__(self, basis: Basis) -> None:
        self.basis = basis
        self.given: Settings = dict(basis.settings)
        if len(basis.inputs) > 1 and not self.several_inputs:
            raise self.fault("it takes one input; rbf and poly take several")

    @property
    @abstractmethod
    def needs_data(self) -> bool: ...

    @abstractmethod
    def place(self, sample: Floats) -> Settings:
        """Complete settings, from a (inputs, n) sample that includes each input's extremes."""

    @abstractmethod
    def names(self) -> list[str]: ...

    @abstractmethod
    def values(self, inputs: Floats) -> Floats:
        """(inputs, n) becomes (functions, n)."""

    def legends(self) -> list[str]:
        """The names, with whatever else shapes each function."""
        return self.names()

    def fault(self, reason: str) -> UsageError:
        return UsageError(f"{self.basis.kind}({listed(self.basis.inputs)}): {reason}.")

    def count(self, name: str, default: int) -> int:
        count = self.given.get(name, default)
        if isinstance(count, tuple | str) or not 1 <= count < np.inf or count != int(count):
            raise self.fault(f"{name} must be a whole number, 1 or more")
        check_term_count(int(count), f"{name}={int(count)}", "Ask for fewer.")
        return int(count)

    def array(self, name: str, positive: bool = False) -> Floats:
        try:
            values = np.atleast_1d(np.array(self.given[name], dtype=float))
        except ValueError:
            raise self.fault(f"{name} must be numbers, in lists of one length") from None
        if not values.size or not np.isfinite(values).all():
            raise self.fault(f"{name} must be finite numbers")
        if positive and (values.ndim > 1 or (values <= 0).any()):
            raise self.fault(f"{name} must be above 0")
        return values

    def span(self, sample: Floats) -> float:
        span = float(np.linalg.norm(np.ptp(sample, axis=1)))
        if not span:
            raise DataError(
                f"{listed(self.basis.inputs)} is constant, so {self.basis.kind} has no range to "
                "spread over. Leave it out with --exclude."
            )
        return span


class _Centred(Family):
    """Copies of one shape at several centres. The second setting is the shape's size."""

    settings: ClassVar[tuple[str, ...]] = ("centers", "width")

    @abstractmethod
    def size_for(self, spacing: float) -> float: ...

    @abstractmethod
    def shape(self, distances: Floats, size: Floats) -> Floats: ...

    @property
    def needs_data(self) -> bool:
        placed = isinstance(self.given.get("centers"), tuple)
        return not placed or (self.settings[1] not in self.given and len(self._centres()) == 1)

    def place(self, sample: Floats) -> Settings:
        size_name = self.settings[1]
        if isinstance(self.given.get("centers"), tuple):
            centres = self._centres()
        else:
            self.span(sample)
            centres = _spread_over(sample, self.count("centers", 9))
        if size_name in self.given:
            sizes = self.array(size_name, positive=True)
        else:
            sizes = np.array([self.size_for(_spacing(centres) or self.span(sample) / 2)])
        if len(sizes) not in (1, len(centres)):
            raise self.fault(f"give one {size_name}, or one for each centre")
        points = centres[:, 0].tolist() if centres.shape[1] == 1 else map(tuple, centres.tolist())
        size = tuple(sizes.tolist()) if len(sizes) > 1 else float(sizes[0])
        return {"centers": tuple(points), size_name: size}

    def names(self) -> list[str]:
        inputs = ", ".join(self.basis.inputs)
        return [f"{self.basis.kind}({inputs}, c={c})" for c in _told_apart(self._centres())]

    def legends(self) -> list[str]:
        names, setting = self.names(), self.settings[1]
        sizes = np.broadcast_to(self.array(setting), len(names))
        return [f"{name[:-1]}, {setting}={size:.3g})" for name, size in zip(names, sizes)]

    def values(self, inputs: Floats) -> Floats:
        centres = self._centres()
        if len(inputs) == 1:
            distances = inputs - centres
        else:
            distances = np.sqrt(_squared_distances(centres, inputs))
        return self.shape(distances, self.array(self.settings[1])[:, None])

    def _centres(self) -> Floats:
        centres = self.array("centers")
        inputs = len(self.basis.inputs)
        centres = centres[:, None] if centres.ndim == 1 else centres
        if centres.shape[1] != inputs:
            raise self.fault(f"each centre needs {inputs} coordinates, as in [[0, 1], [2, 3]]")
        return centres


class Gaussian(_Centred):
    def size_for(self, spacing: float) -> float:
        return spacing

    def shape(self, distances: Floats, size: Floats) -> Floats:
        return np.exp(-((distances / size) ** 2) / 2)


class Radial(_Centred):
    several_inputs = True

    def size_for(self, spacing: float) -> float:
        return spacing * 2**0.5

    def shape(self, distances: Floats, size: Floats) -> Floats:
        return np.exp(-((distances / size) ** 2))


class Sigmoid(_Centred):
    def size_for(self, spacing: float) -> float:
        return spacing / 2

    def shape(self, distances: Floats, size: Floats) -> Floats:
        return sigmoid(distances / size)


class Sinc(_Centred):
    settings = ("centers", "frequency")

    def size_for(self, spacing: float) -> float:
        return 1 / (2 * spacing)  # each function is then zero at the other centres

    def shape(self, distances: Floats, size: Floats) -> Floats:
        return sinc(2 * np.pi * size * distances)


class Fourier(Family):
    settings = ("harmonics", "period", "frequencies")

    @property
    def needs_data(self) -> bool:
        return not {"period", "frequencies"} & self.given.keys()

    def place(self, sample: Floats) -> Settings:
        if "period" in self.given and "frequencies" in self.given:
            raise self.fault("give a period or frequencies, not both")
        harmonics = self.count("harmonics", 3 if self.needs_data else 1)
        if "period" in self.given:
            self._waves()
            return {"period": self.given["period"]} | (
                {"harmonics": float(harmonics)} if harmonics > 1 else {}
            )
        bases = 1 / self.span(sample) if self.needs_data else self.array("frequencies", True)
        frequencies = np.outer(bases, np.arange(1, harmonics + 1))
        return {"frequencies": tuple(dict.fromkeys(frequencies.ravel().tolist()))}

    def _waves(self) -> dict[float, str]:
        """Each frequency, and its angle as the names spell it."""
        inner = spelled(parsed(self.basis.inputs[0]), PRECEDENCE["negate"])
        if "period" not in self.given:
            frequencies = self.array("frequencies")
            labels = _told_apart(frequencies[:, None])
            return {f: f"2*pi*{label}*{inner}" for f, label in zip(frequencies.tolist(), labels)}
        periods, waves = self.given["period"], dict[float, str]()
        for period in periods if isinstance(periods, tuple) else [periods]:
            length = PERIODS.get(period, period)
            if not isinstance(length, float) or not 0 < length < np.inf:
                raise self.fault("period must be above 0")
            label = period if isinstance(period, str) else plain_number(period)
            for k in range(1, self.count("harmonics", 1) + 1):
                waves.setdefault(k / length, f"2*pi*{f'{k}*' * (k > 1)}{inner}/{label}")
        return waves

    def names(self) -> list[str]:
        return [f"{wave}({angle})" for angle in self._waves().values() for wave in ("cos", "sin")]

    def values(self, inputs: Floats) -> Floats:
        cycles = np.array(list(self._waves()))[:, None] * inputs
        turns = cycles - np.round(cycles)
        waves = np.stack([np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)], axis=1)
        # A wave sampled only at its zeros is a column of zeros, not of rounding errors.
        noise = 4e-15 * np.maximum(np.abs(cycles), 1)
        waves[np.abs(waves) < noise[:, None]] = 0
        return waves.reshape(-1, inputs.shape[1])


class Spline(Family):
    """Natural cubics, each 1 at its own knot and 0 at the others. The first knot has none."""

    settings = ("df", "knots")
    is_bounded = False

    @property
    def needs_data(self) -> bool:
        return True

    def place(self, sample: Floats) -> Settings:
        self.span(sample)
        if "knots" in self.given:
            knots = np.concatenate([self.array("knots").ravel(), [sample.min(), sample.max()]])
        else:
            knots = np.quantile(sample, np.linspace(0, 1, self.count("df", 5) + 1))
        return {"knots": tuple(sorted(set(knots.tolist())))}

    def names(self) -> list[str]:
        knots = _told_apart(self.array("knots")[1:, None])
        return [f"spline({self.basis.inputs[0]}, knot={knot})" for knot in knots]

    def values(self, inputs: Floats) -> Floats:
        from scipy.interpolate import CubicSpline

        knots = self.array("knots")
        curves = CubicSpline(knots, np.eye(len(knots))[:, 1:], bc_type="natural")
        inside = np.clip(inputs[0], knots[0], knots[-1])
        beyond, values = inputs[0] - inside, curves(inside)
        outside = np.flatnonzero(beyond)
        values[outside] += beyond[outside, None] * curves(inside[outside], 1)
        return values.T


FAMILIES: dict[str, type[Family]] = {
    "gaussian": Gaussian,
    "rbf": Radial,
    "sigmoid": Sigmoid,
    "sinc": Sinc,
    "fourier": Fourier,
    "spline": Spline,
}
SETTINGS = {"poly": ("degree",)} | {kind: family.settings for kind, family in FAMILIES.items()}


def family_of(basis: Basis) -> Family:
    if basis.kind not in FAMILIES:
        raise UsageError(f"There is no basis named {visible(basis.kind)}.")
    return FAMILIES[basis.kind](basis)


def _squared_distances(centres: Floats, points: Floats) -> Floats:
    """(k, inputs) and (inputs, n) give (k, n)."""
    squares = np.zeros((len(centres), points.shape[1]))
    for coordinate, values in zip(centres.T, points):
        squares += (values - coordinate[:, None]) ** 2
    return squares


def _spread_over(sample: Floats, count: int) -> Floats:
    """Evenly along one input; by k-means over several."""
    if len(sample) == 1:
        spots = np.linspace(0, 1, count) if count > 1 else np.array([0.5])
        return (sample.min() + spots * np.ptp(sample))[:, None]
    points = sample[:, : max(2000, 4 * count)]
    distinct = np.array(list(dict.fromkeys(map(tuple, points.T.tolist()))))
    centres = distinct[:count].copy()
    for _ in range(20):
        nearest = _squared_distances(centres, points).argmin(axis=0)
        sizes = np.bincount(nearest, minlength=len(centres))
        sums = np.column_stack([np.bincount(nearest, row, len(centres)) for row in points])
        centres[sizes > 0] = sums[sizes > 0] / sizes[sizes > 0, None]
    return centres[np.lexsort(centres.T[::-1])]


def _spacing(centres: Floats) -> float:
    """The mean distance from a centre to its nearest neighbour; 0 if it has none."""
    gaps = []
    for centre in centres:
        squares = ((centres - centre) ** 2).sum(axis=1)
        if squares.any():
            gaps.append(np.sqrt(squares[squares > 0].min()))
    return float(np.mean(gaps)) if gaps else 0.0


def _told_apart(points: Floats) -> list[str]:
    """Each point in as few digits, four at least, as keep different ones apart."""
    wanted = len(set(map(tuple, points.tolist())))
    for digits in range(4, 18):
        labels = [
            ", ".join(plain_number(float(f"{value:.{digits}g}")) for value in point)
            for point in points
        ]
        if len(set(labels)) == wanted:
            break
    return labels if points.shape[1] == 1 else [f"[{label}]" for label in labels]
