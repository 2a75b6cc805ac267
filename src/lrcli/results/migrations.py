"""Bringing the content of older model files up to the current schema, one version at a time."""

from collections.abc import Callable
from typing import Any

Content = dict[str, Any]


def _from_version_1(content: Content) -> Content:
    for term in content["design"]["terms"]:
        for factor in term["factors"]:
            factor["type"] = (
                "category" if "column" in factor else "basis" if "kind" in factor else "power"
            )
    return content | {"label": "", "effects": None, "leverage_factor": None}


_STEPS: list[Callable[[Content], Content]] = [_from_version_1]
FORMAT_VERSION = len(_STEPS) + 1


def migrated(content: Content, version: int) -> Content:
    for step in _STEPS[version - 1 :]:
        content = step(content)
    return content
