"""Many fits as one table, with a row for each term of each, held and written as columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from lrcli.core.arrays import Floats, Ints
from lrcli.data.runner import ordered_map
from lrcli.design.levels import Levels
from lrcli.io import arrow
from lrcli.io.csv_writer import csv_line, csv_rows, number_cells, text_cells
from lrcli.report.document import as_text, as_text_cells
from lrcli.results.groups import GroupedModel, Saved
from lrcli.results.model import Coefficient, Model

_FIGURES = [field.name for field in fields(Coefficient)][1:]
_OF_FITS = ("rows", "r_squared", "residual_sd")
_BLOCK_ROWS = 10_000


@dataclass(frozen=True)
class LongTable:
    texts: dict[str, Levels]
    figures: Floats  # (figures, rows)
    of_fits: Floats  # (3, fits)
    fits: Ints  # each row's

    @property
    def names(self) -> list[str]:
        return [*self.texts, *_FIGURES, *_OF_FITS]

    def columns(self) -> dict[str, Any]:
        texts = (np.array(each.spellings, object)[each.codes] for each in self.texts.values())
        return dict(zip(self.names, [*texts, *self.figures, *self.of_fits[:, self.fits]]))

    def csv(self) -> Iterator[bytes]:
        spellings = [text_cells(as_text_cells(each.spellings)) for each in self.texts.values()]

        def block(start: int) -> bytes:
            rows = slice(start, start + _BLOCK_ROWS)
            codes = (arrow.from_numpy(each.codes[rows]) for each in self.texts.values())
            texts = [cells.take(picks) for cells, picks in zip(spellings, codes)]
            first, last = self.fits[rows][[0, -1]]
            ends = _joined(self.of_fits[:, first : last + 1])
            return csv_rows(
                [*texts, *map(number_cells, self.figures[:, rows]), ends], self.fits[rows] - first
            )

        yield csv_line(list(map(as_text, self.names)))
        yield from ordered_map(block, range(0, len(self.fits), _BLOCK_ROWS), None)


def _joined(figures: Floats) -> arrow.Array:
    """Each fit's own figures are joined once, and not for each of its terms."""
    comma = arrow.from_strings([","])[0]
    return arrow.call("binary_join_element_wise", *map(number_cells, figures), comma)


class _Piece(NamedTuple):
    fits: Ints
    terms: Sequence[str]
    figures: Floats  # (figures, fits, terms)
    of_fits: Floats


def _piece(at: int, rows: int, model: Model | None, coefficients: Sequence[Coefficient]) -> _Piece:
    figures = np.array([list(vars(row).values())[1:] for row in coefficients], float)
    own = [rows, model and model.fit.r_squared, model and model.fit.residual_sd]
    terms = [row.term for row in coefficients]
    return _Piece(np.array([at]), terms, figures.T[:, None], np.array(own, float)[:, None])


def _pieces(saved: Saved) -> Iterator[_Piece]:
    if isinstance(saved, Model):
        yield _piece(0, saved.rows.used, saved, saved.coefficients)
        return
    terms = [column.name for column in saved.design.columns]
    for at, model in saved.own.items():
        yield _piece(at, model.rows.used, model, saved.coefficients(model))
    failed = np.array(list(saved.reasons), int)
    of_failed = np.vstack([saved.used[failed], np.full((2, len(failed)), np.nan)])
    yield _Piece(
        failed, terms, np.full((len(_FIGURES), len(failed), len(terms)), np.nan), of_failed
    )
    if stack := saved.stack:
        own = np.array([stack.used, stack.r_squared, stack.residual_sd])
        yield _Piece(np.flatnonzero(saved.places >= 0), terms, stack.table.transpose(0, 2, 1), own)


def long_table(models: Sequence[Saved]) -> LongTable:
    counts = [len(saved) if isinstance(saved, GroupedModel) else 1 for saved in models]
    terms: dict[str, int] = {}
    of_fits = np.empty((3, sum(counts)))
    fit_codes = []
    term_codes = []
    figures = []
    for saved, start in zip(models, np.cumsum(counts) - counts):
        for own, names, own_figures, own_fits in _pieces(saved):
            of_fits[:, start + own] = own_fits
            fit_codes.append(np.repeat(start + own, len(names)))
            term_codes.append(np.tile([terms.setdefault(n, len(terms)) for n in names], len(own)))
            figures.append(own_figures.reshape(len(_FIGURES), -1))
    order = np.argsort(fits := np.concatenate(fit_codes), kind="stable")
    fits, texts = fits[order], {}
    for name in dict.fromkeys(n for m in models if isinstance(m, GroupedModel) for n in m.levels):
        parts = (m.levels.get(name) if isinstance(m, GroupedModel) else None for m in models)
        levels = [level for own, count in zip(parts, counts) for level in own or [""] * count]
        is_taken = name in ("model", "term", *_FIGURES, *_OF_FITS)
        texts[("by_" if is_taken else "") + name] = Levels(fits, levels)
    if len(models) > 1:
        owners = np.repeat(np.arange(len(models)), counts)
        texts["model"] = Levels(owners[fits], [saved.label for saved in models])
    texts["term"] = Levels(np.concatenate(term_codes)[order], list(terms))
    return LongTable(texts, np.hstack(figures).take(order, axis=1), of_fits, fits)
