"""A fitted model: exactly what the model file holds. docs/model-file.md describes each field."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import GetPydanticSchema
from pydantic_core import core_schema

from lrcli.core.arrays import Floats
from lrcli.core.descent import Surface
from lrcli.core.inference import FitStatistics
from lrcli.design.design import Design


def _array_schema(dimensions: int) -> GetPydanticSchema:
    """Store an array as nested lists of finite numbers."""
    lists: Any = core_schema.float_schema(allow_inf_nan=False, strict=True)
    for _ in range(dimensions):
        lists = core_schema.list_schema(lists)
    writer = core_schema.plain_serializer_function_ser_schema(lambda array: array.tolist())
    schema = core_schema.no_info_after_validator_function(np.array, lists, serialization=writer)
    return GetPydanticSchema(lambda *_: schema)


Vector = Annotated[Floats, _array_schema(1)]
Grid = Annotated[Floats, _array_schema(2)]


@dataclass(frozen=True)
class Coefficient:
    """A dropped term has nothing but its name."""

    term: str
    estimate: float | None
    scaled_estimate: float | None
    std_error: float | None
    t: float | None
    p_value: float | None
    lower: float | None
    upper: float | None
    vif: float | None


@dataclass(frozen=True)
class RowCounts:
    read: int
    used: int
    test: int
    dropped: int


@dataclass(frozen=True)
class Method:
    scale: Literal["none", "minmax", "standard"]
    ridge: float
    lasso: float
    errors: str
    level: float


@dataclass(frozen=True)
class Descent:
    alpha: float
    iterations: int
    converged: bool
    gap_to_exact: float
    max_stable_alpha: float
    batch_size: int | None
    start: Vector
    history_steps: tuple[int, ...]
    history_costs: Vector


@dataclass(frozen=True)
class Uncertainty:
    factor: Grid  # L, where LLᵀ is the covariance of the working coefficients
    df: float  # of the t distribution


@dataclass(frozen=True)
class Landscape:
    """The cost as a function of the scaled coefficients, from which plots rerun descent."""

    columns: tuple[int, ...]  # which of the model's columns these are
    root: Grid
    target: Vector
    floor: float
    optimum: Vector
    to_working: Grid  # (p, len(columns))

    @cached_property
    def surface(self) -> Surface:
        return Surface(self.root, self.target, self.floor)


@dataclass(frozen=True)
class Model:
    rows: RowCounts
    method: Method
    coefficients: tuple[Coefficient, ...]
    fit: FitStatistics
    descent: Descent | None
    design: Design
    working: Vector  # the coefficients that predict uses
    deviations: Vector  # of each raw column
    dependencies: Grid  # (dropped, p): rows like the training ones give under 1 with each
    uncertainty: Uncertainty | None
    landscape: Landscape | None
