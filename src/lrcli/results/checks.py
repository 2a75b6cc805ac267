"""What the checks of a fit's assumptions found."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Check:
    statistic: float
    p_value: float


@dataclass(frozen=True)
class InfluentialRow:
    line: int
    cooks_d: float
    leverage: float
    studentized: float | None


@dataclass(frozen=True)
class Failure:
    check: str  # rows, spread, bend, lack_of_fit or order
    finding: str
    remedy: str


@dataclass(frozen=True)
class Checks:
    breusch_pagan: Check | None
    durbin_watson: Check | None
    reset: Check | None
    lack_of_fit: Check | None
    influential: list[InfluentialRow]
    failed: list[Failure]
