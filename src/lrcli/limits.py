"""The sizes past which input is refused. docs/input.md states each one."""

TERMS = 10_000
LEVELS = 10_000
GROUPS = 1_000_000
GROUP_CELLS = 50_000_000  # groups times the square of the terms
GRID_ROWS = 1_000_000
FITS = 100
POWER = 100
CANDIDATES = 1_000
FOLDS = 100
LAGS = 10_000
LINE_BYTES = 16 << 20
FORMULA_DEPTH = 40
EXPRESSION_OPERATORS = 200
CONFIG_BYTES = 1 << 20
CONFIG_DEPTH = 8
CONFIG_VALUES = 100_000
EFFECT_CELLS = 200_000_000  # absorbed levels × columns
HELD_CELLS = 100_000_000  # rows × terms in the band of a Huber or quantile fit
