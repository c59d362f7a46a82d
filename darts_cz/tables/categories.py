"""Covariates of text, as one column of 0 and 1 for each value."""

from dataclasses import replace
from typing import Any

import pandas as pd

from .cells import is_empty
from .kinds import TEXT, column_kind
from .model import Layout, TableError, quoted

MOST_VALUES = 100  # each value becomes a column
ROLES = ("past_covariates", "future_covariates", "static_covariates")
SEPARATOR = " = "


def expand_text(
    frame: pd.DataFrame, layout: Layout, notes: list[str]
) -> tuple[pd.DataFrame, Layout]:
    """A blank cell is none of the values, as on a day with no event."""
    added: dict[str, Any] = {}
    roles: dict[str, Any] = {"text_covariates": ()}
    for role in ROLES:
        roles[role] = ()
        for name in getattr(layout, role):
            cells = frame[name]
            if name not in layout.text_covariates and column_kind(cells, None) != TEXT:
                roles[role] += (name,)
                continue
            values = sorted(cells[~is_empty(cells)].unique())
            if len(values) > MOST_VALUES:
                raise TableError(
                    f"The covariate {quoted(name)} holds {len(values):,} different texts, and the "
                    f"limit is {MOST_VALUES}. Group them, or leave it out."
                )
            indicators = {
                f"{name}{SEPARATOR}{value}": (cells == value).astype(float) for value in values
            }
            added |= indicators
            roles["text_covariates"] += (name,)
            roles[role] += tuple(indicators)
            notes.append(
                f"The covariate {quoted(name)} is text, with the values {quoted(*values)}."
            )
    if not roles["text_covariates"]:
        return frame, layout
    expanded = pd.concat([frame, pd.DataFrame(added, frame.index)], axis="columns")
    return expanded, replace(layout, **roles)
