"""Tails of the t, F and χ² distributions.

SciPy has these, but importing it would add a quarter to the time of a small fit. The tests hold
them equal to SciPy's.
"""

import math
from functools import lru_cache


def f_tail(f: float, df_model: float, df: float) -> float:
    """P(F > f)."""
    ratio = df_model * f / df
    if ratio <= 0 or math.isinf(ratio):
        return float(ratio <= 0)
    a, b = df / 2, df_model / 2
    x, y = 1 / (1 + ratio), ratio / (1 + ratio)
    density = math.exp(-a * math.log1p(ratio) - b * math.log1p(1 / ratio) - _log_beta(a, b))
    if x < (a + 1) / (a + b + 2):
        return density / _continued_fraction(a, b, x, y)
    return 1 - density / _continued_fraction(b, a, y, x)


def t_tails(t: float, df: float) -> float:
    """P(|T| > |t|)."""
    return f_tail(t * t, 1, df)


@lru_cache(maxsize=4096)
def t_quantile(level: float, df: float) -> float:
    """The half-width of a two-sided interval, in standard errors."""
    low, high = 1e-20, 1e20
    for _ in range(62):
        middle = math.sqrt(low * high)
        low, high = (middle, high) if t_tails(middle, df) > 1 - level else (low, middle)
    return high


def _log_beta(a: float, b: float) -> float:
    small, large = sorted((a, b))
    if large < 100:
        return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)

    def stirling_error(z: float) -> float:
        return (1 / 12 - (1 / 360 - 1 / (1260 * z * z)) / (z * z)) / z

    # ln Γ(large + small) - ln Γ(large), without subtracting two huge numbers.
    rise = (large - 0.5) * math.log1p(small / large) + small * (math.log(large + small) - 1)
    return math.lgamma(small) - rise - stirling_error(large + small) + stirling_error(large)


def _continued_fraction(a: float, b: float, x: float, y: float) -> float:
    """Of the incomplete beta function, in the form that takes y = 1 - x and so does not cancel."""
    lead = a * y - b * x + 1
    value = upper = a * lead / (a + 1)
    lower, step, m = 0.0, 0.0, 0
    while abs(step - 1) > 1e-15:
        m += 1
        span = a + 2 * m - 1
        numerator = (a + m - 1) * (a + b + m - 1) * m * (b - m) * (x / span) ** 2
        denominator = m + m * (b - m) * x / span + (a + m) * (lead + m * (1 + y)) / (span + 2)
        lower = 1 / (denominator + numerator * lower)
        upper = denominator + numerator / upper
        step = upper * lower
        value *= step
    return value


def chi_squared_tail(value: float, df: float) -> float:
    return f_tail(value / df, df, 1e13)
