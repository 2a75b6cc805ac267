"""From the remarks of every model on a block to each row's note, and to counts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lrcli.core.arrays import Ints, Mask
from lrcli.results.predicting import Remark


def told_apart(by_model: Sequence[Sequence[Remark]], tags: Sequence[str]) -> list[Remark]:
    """A remark names its model, unless every model makes it of the same rows."""

    def is_shared(remark: Remark) -> bool:
        return all(
            any(r.messages == remark.messages and np.array_equal(r.rows, remark.rows) for r in own)
            for own in by_model
        )

    return [
        remark
        if len(by_model) == 1 or is_shared(remark)
        else replace(
            remark,
            messages=[m if m.endswith(f" {tag}") else f"{m} ({tag})" for m in remark.messages],
        )
        for tag, remarks in zip(tags, by_model)
        for remark in remarks
    ]


def rows_by_kind(remarks: Sequence[Remark], size: int) -> Counter[tuple[str, bool]]:
    masks: dict[tuple[str, bool], Mask] = {}
    for remark in remarks:
        masks.setdefault((remark.kind, remark.blocks), np.zeros(size, bool))[remark.rows] = True
    return Counter({kind: int(np.count_nonzero(mask)) for kind, mask in masks.items()})


def notes_by_row(remarks: Sequence[Remark], size: int) -> tuple[Ints, list[str]]:
    """Each row's note as a code, so that a note shared by many rows is composed once."""
    codes, texts = np.zeros(size, np.intp), [""]
    for remark in sorted(remarks, key=lambda remark: not remark.blocks):
        count = len(remark.messages)
        pairs, inverse = np.unique(codes[remark.rows] * count + remark.choices, return_inverse=True)
        codes[remark.rows] = len(texts) + inverse
        for earlier, choice in (divmod(pair, count) for pair in pairs.tolist()):
            said = [*filter(None, texts[earlier].split("; ")), remark.messages[choice]]
            texts.append("; ".join(dict.fromkeys(said)))  # several models may say the same
    return codes, texts
