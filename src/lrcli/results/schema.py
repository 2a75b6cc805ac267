"""The model file's own schema, version 2. docs/model-file.md describes each key.

These classes are the format. The program's own classes may be renamed or reshaped without changing
it, so long as `saving.py` follows.
"""

from typing import Literal

from msgspec import Struct

Vector = list[float]
Figure = float | None


class Power(Struct, tag="power"):
    expression: str
    power: int
    label: str


class Category(Struct, tag="category", omit_defaults=True):
    column: str
    is_derived: bool = False
    reference: str | None = None


class Basis(Struct, tag="basis"):
    kind: str
    inputs: tuple[str, ...]
    settings: tuple[tuple[str, float | str | tuple[float | str | tuple[float, ...], ...]], ...]


class Term(Struct):
    factors: list[Power | Category | Basis]
    contrasted: tuple[str, ...]
    centred: tuple[str, ...]


class Variable(Struct, omit_defaults=True):
    name: str
    kind: Literal["number", "date", "ordinal", "category", "text"]
    unit: str
    date_format: str | None
    imputed: bool
    levels: tuple[str, ...]
    commonest: str
    low: float
    high: float
    mean: float
    is_derived: bool = False
    is_optional: bool = False
    na: tuple[str, ...] = ()


class Design(Struct, omit_defaults=True):
    target: str
    weights: str | None
    intercept: bool
    terms: list[Term]
    variables: list[Variable]
    centres: dict[str, float]
    effects: tuple[tuple[str, ...], ...] = ()
    instrumented: int = 0
    instruments: tuple[Term, ...] = ()


class Rows(Struct, omit_defaults=True):
    read: int
    used: int
    test: int
    dropped: int
    filtered: int = 0


class Method(Struct, omit_defaults=True):
    scale: Literal["none", "minmax", "standard"]
    ridge: float
    lasso: float
    errors: str
    level: float
    where: str = ""
    estimator: str = ""
    quantile: Figure = None


class Coefficient(Struct):
    term: str
    estimate: Figure
    scaled_estimate: Figure
    std_error: Figure
    t: Figure
    p_value: Figure
    lower: Figure
    upper: Figure
    vif: Figure


class Statistics(Struct, omit_defaults=True):
    r_squared: Figure
    adj_r_squared: Figure
    residual_sd: Figure
    sigma2_ml: float
    cost: float
    df_residual: int | float
    f: Figure
    f_p_value: Figure
    log_likelihood: Figure
    aic: Figure
    bic: Figure
    within_r_squared: Figure = None
    log_evidence: Figure = None
    check_loss: Figure = None


class Descent(Struct, omit_defaults=True):
    alpha: float
    iterations: int
    converged: bool
    gap_to_exact: float
    max_stable_alpha: float
    batch_size: int | None
    start: Vector
    history_steps: tuple[int, ...]
    history_costs: Vector
    history_path: list[Vector] | None = None


class Uncertainty(Struct):
    factor: list[Vector]
    df: float


class Landscape(Struct):
    columns: tuple[int, ...]
    root: list[Vector]
    target: Vector
    floor: float
    optimum: Vector
    to_working: list[Vector]


class Test(Struct, omit_defaults=True):
    method: str
    rmse: float
    r_squared: Figure
    mae: Figure = None
    check_loss: Figure = None


class Candidate(Struct, omit_defaults=True):
    label: str
    cv_mse: Figure
    cv_se: Figure
    cost: Figure
    chosen: bool
    remark: str
    train_mse: Figure
    test_mse: Figure
    design: str
    ridge: float
    lasso: float
    aic: Figure = None
    bic: Figure = None
    log_evidence: Figure = None


class Path(Struct):
    along: str
    strengths: Vector
    estimates: list[Vector]


class Sets(Struct):
    effects: tuple[int, int]
    first: list[int]
    second: list[int]


class Effects(Struct):
    levels: list[list[list[str]]]  # by effect, column and level
    values: list[Vector]
    sets: list[Sets]
    mean: float


class FirstStage(Struct):
    term: str
    f: Figure


class Sargan(Struct):
    statistic: float
    df: int
    p_value: float


class Fit(Struct):
    label: str
    target: str
    formula: str
    rows: Rows
    method: Method
    coefficients: list[Coefficient]
    fit: Statistics
    descent: Descent | None
    design: Design
    effects: Effects | None
    working: Vector
    deviations: Vector
    dependencies: list[Vector]
    uncertainty: Uncertainty | None
    leverage_factor: list[Vector] | None
    landscape: Landscape | None
    test: Test | None = None
    candidates: tuple[Candidate, ...] = ()
    path: Path | None = None
    first_stage: tuple[FirstStage, ...] = ()
    sargan: Sargan | None = None
    affected_terms: tuple[str, ...] = ()


class Stack(Struct):
    method: Method
    used: list[int]
    log_weights: Vector
    centres: list[Vector]
    lows: list[Vector]
    highs: list[Vector]
    products: list[Vector]
    working: list[Vector]
    rss: Vector
    meat: list[Vector] | None


class Groups(Struct):
    label: str
    target: str
    formula: str
    rows: Rows
    by: list[str]
    levels: list[list[str]]
    read: list[int]
    used: list[int]
    design: Design
    reasons: list[tuple[int, str]]
    own: list[tuple[int, Fit]]
    stack: Stack | None
