"""The influence on a saved fit of the rows that it was fitted to."""

import numpy as np

from lrcli.core.arrays import Floats
from lrcli.core.influence import Influence
from lrcli.design.arithmetic import evaluate
from lrcli.results.model import Model
from lrcli.results.predicting import Predictions


def leverage_factor(model: Model) -> Floats | None:
    """B, with leverage w‖Bᵀφ‖². None if the model cannot tell any row's influence."""
    if not model.fit.residual_sd or model.effects or model.design.instruments:
        return None
    if model.method.errors == "classical" and model.uncertainty:
        return model.uncertainty.factor / model.fit.residual_sd
    return model.leverage_factor


def influence_of(model: Model, predicted: Predictions) -> tuple[Floats, Influence]:
    """With the residuals, actual less predicted."""
    design = model.design
    frame = predicted.frame
    factor = leverage_factor(model)
    weights = evaluate(design.weights or "1", frame)
    residuals = evaluate(design.target, frame) - predicted.predictions
    leverages = np.full(len(frame), np.nan)
    if factor is None:
        return residuals, Influence(*[leverages] * 4)
    for part in frame.slices(2 * len(factor)):
        whitened = design.encoder.encode(frame.take(part)).combined(design.positions, factor)
        leverages[part] = np.einsum("ij,ij->j", whitened, whitened)
    leverages *= np.where(np.isfinite(residuals) & (weights > 0), weights, np.nan)
    rss = model.fit.sigma2_ml * model.rows.used
    df = model.fit.df_residual
    return residuals, Influence.of(
        residuals * np.sqrt(weights), leverages, rss, df, factor.shape[1]
    )
