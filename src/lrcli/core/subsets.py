"""Searches for the terms that fit best, from a root of the cross-products."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lrcli.core.arrays import Floats, Ints

_DEPENDENT = 1e-8  # the share of a column's length, under which the others make it up
_BATCH_CELLS = 1 << 19
_MOST_WORK = 6e8  # cells that branch and bound may update: some seconds


class TooBig(Exception):
    """Branch and bound would take too long."""


class Step(NamedTuple):
    terms: frozenset[int]
    size: int  # in columns
    rss: float


class _Nodes(NamedTuple):
    """Models that keep every undecided term. Arrays are of the undecided columns."""

    inverses: Floats  # (nodes, m, m)
    estimates: Floats
    rss: Floats
    sizes: Ints
    terms: Ints  # as bits
    banned: Ints  # those that need a dropped term

    def take(self, at: Ints | slice) -> "_Nodes":
        return _Nodes(*(own[at] for own in self))


@dataclass(frozen=True)
class Search:
    rows: Floats  # (k, p + 1), with the cross-products of the columns and the target
    columns: Sequence[Ints]  # of each term
    needs: Sequence[frozenset[int]]  # the terms that each contains
    price: float  # of a column, in the log of the squared error

    def forward(self, largest: int) -> Iterator[Step]:
        rows = self.rows.copy()
        lengths = np.linalg.norm(self.rows, axis=0)
        step = Step(frozenset(), 0, float(rows[:, -1] @ rows[:, -1]))
        while step.size <= largest:
            yield step
            rows[:, :-1] *= np.linalg.norm(rows[:, :-1], axis=0) > _DEPENDENT * lengths[:-1]
            best, spans = (math.inf, -1), {}
            for term, own in enumerate(self.columns):
                if term not in step.terms and self.needs[term] <= step.terms:
                    span = spans[term] = _span(rows[:, own], lengths[own])
                    left = max(step.rss - np.square(rows[:, -1] @ span).sum(), 1e-300)
                    if span.size:
                        best = min(best, (math.log(left) + self.price * span.shape[1], term))
            if (term := best[1]) < 0:
                return
            rows -= spans[term] @ (spans[term].T @ rows)
            size = step.size + spans[term].shape[1]
            step = Step(step.terms | {term}, size, float(rows[:, -1] @ rows[:, -1]))

    def _whole(self, order: Sequence[int]) -> tuple[Floats, Floats, float]:
        """The inverse cross-products, estimates and squared error. Columns must be independent."""
        picked = np.concatenate([*(self.columns[term] for term in order), [-1]]).astype(int)
        root = np.asarray(np.linalg.qr(np.pad(self.rows[:, picked], ((0, 1), (0, 0))), mode="r"))
        inverse = np.linalg.inv(root[:-1, :-1])
        return inverse @ inverse.T, inverse @ root[:-1, -1], float(root[-1, -1] ** 2)

    @cached_property
    def backward(self) -> list[Step]:
        """From the smallest model up, as the other searches are."""
        terms = [term for term, own in enumerate(self.columns) if len(own)]
        inverse, estimates, rss = self._whole(terms)
        ends = np.cumsum([len(self.columns[term]) for term in terms], dtype=int)
        places = dict(zip(terms, np.split(np.arange(len(estimates)), ends[:-1])))
        path = [Step(frozenset(terms), len(estimates), rss)]
        while places:
            needed = set().union(*(self.needs[term] for term in places))
            costs = {
                term: estimates[at] @ np.linalg.solve(inverse[at][:, at], estimates[at])
                for term, at in places.items()
                if term not in needed
            }
            term = min(
                costs, key=lambda t: math.log(rss + costs[t] + 1e-300) - self.price * len(places[t])
            )
            at = places.pop(term)
            rss = rss + float(costs[term])
            passed = np.linalg.solve(inverse[at][:, at], inverse[at]).T
            estimates, inverse = estimates - passed @ estimates[at], inverse - passed @ inverse[at]
            path.append(Step(frozenset(places), path[-1].size - len(at), rss))
        return path[::-1]

    def best(self) -> list[Step]:
        """The best model of each size that beats every smaller one, by branch and bound."""
        guesses = self.backward
        order = [min(larger.terms - own.terms) for own, larger in itertools.pairwise(guesses)]
        if len(order) > 62:
            raise TooBig
        bits = {term: 1 << at for at, term in enumerate(order)}
        lowest = np.full(guesses[-1].size + 1, np.inf)
        winners = np.zeros(guesses[-1].size + 1, int)
        for step in (*guesses, *self.forward(guesses[-1].size)):
            if step.rss < lowest[step.size]:
                lowest[step.size] = step.rss
                winners[step.size] = sum(map(bits.__getitem__, step.terms))
        whole = (*self._whole(order), guesses[-1].size, sum(bits.values()), 0)
        pending = [(0, _Nodes(*(np.array([own]) for own in whole)))]
        work = 0
        while pending:
            depth, nodes = pending.pop()
            if depth == len(order) or not len((nodes := _promising(nodes, lowest)).rss):
                continue
            if (work := work + nodes.inverses.size + 200 * len(nodes.rss)) > _MOST_WORK:
                raise TooBig
            term = order[depth]
            needing = sum(bits[other] for other in order if term in self.needs[other])
            kept, dropped = _branches(nodes, len(self.columns[term]), bits[term], needing)
            is_better = (dropped.rss < lowest[dropped.sizes]) & (
                dropped.banned & dropped.terms == 0
            )
            for at in np.flatnonzero(is_better)[np.argsort(-dropped.rss[is_better])].tolist():
                lowest[dropped.sizes[at]] = dropped.rss[at]
                winners[dropped.sizes[at]] = dropped.terms[at]
            both = _Nodes(*map(np.concatenate, zip(dropped, kept)))
            batch = _BATCH_CELLS // max(both.inverses[0].size, 16) + 1
            pending += [
                (depth + 1, both.take(slice(at, at + batch)))
                for at in range(0, len(both.rss), batch)
            ]
        return [
            Step(frozenset(term for term in order if winners[size] & bits[term]), size, float(rss))
            for size, rss in enumerate(lowest)
            if rss < lowest[:size].min(initial=np.inf)
        ]


def _span(columns: Floats, lengths: Floats) -> Floats:
    if columns.shape[1] == 1:
        length = math.sqrt(np.vdot(columns, columns))
        return columns / length if length else columns[:, :0]
    left, values, _ = np.linalg.svd(columns / (lengths + 1e-300), full_matrices=False)
    return left[:, values > _DEPENDENT]


def _promising(nodes: _Nodes, lowest: Floats) -> _Nodes:
    """Dropping d more columns costs at least the d-th cheapest of them alone."""
    costs = np.sort(nodes.estimates**2 / np.einsum("nii->ni", nodes.inverses), axis=1)
    sizes = nodes.sizes[:, None] - np.arange(1, costs.shape[1] + 1)
    to_beat = np.minimum.accumulate(lowest)[sizes] * (1 - 1e-12)
    return nodes.take(np.flatnonzero((nodes.rss[:, None] + costs < to_beat).any(axis=1)))


def _branches(nodes: _Nodes, width: int, bit: int, needing: int) -> tuple[_Nodes, _Nodes]:
    """With the first undecided term kept, and with it dropped."""
    inverses, estimates = nodes.inverses, nodes.estimates
    rest = nodes._replace(inverses=inverses[:, width:, width:], estimates=estimates[:, width:])
    rss = nodes.rss
    for _ in range(width):
        passed = inverses[:, 1:, 0] / inverses[:, :1, 0]
        rss = rss + estimates[:, 0] ** 2 / inverses[:, 0, 0]
        estimates = estimates[:, 1:] - passed * estimates[:, :1]
        inverses = inverses[:, 1:, 1:] - passed[:, :, None] * inverses[:, None, 0, 1:]
    dropped = _Nodes(
        inverses, estimates, rss, nodes.sizes - width, nodes.terms ^ bit, nodes.banned | needing
    )
    return rest.take(np.flatnonzero(nodes.banned & bit == 0)), dropped
