"""Which members forecast some data."""

from dataclasses import dataclass, replace
from typing import TypeAlias

from darts.models.forecasting.forecasting_model import ForecastingModel

from darts_cz.darts_adapter.data.histories import calendar_periods
from darts_cz.evaluation.data import Data
from darts_cz.forecasting.members.analogs import Analogs
from darts_cz.forecasting.members.base import Member
from darts_cz.forecasting.members.chronos import Chronos
from darts_cz.forecasting.members.darts_model import DartsModel
from darts_cz.forecasting.members.networks.calendar import calendar_features
from darts_cz.forecasting.members.networks.member import Networks
from darts_cz.forecasting.members.networks.plan import (
    LARGEST_SMALL_PANEL,
    MODELS,
    SHORTEST_INPUT,
    Plan,
    check_length,
    is_intermittent,
)
from darts_cz.forecasting.members.statistical import Statistical
from darts_cz.forecasting.task import Task
from darts_cz.tables import Layout

ANALOG = "analog"
MODEL_NAMES = (ANALOG, *MODELS)
# Networks help on monthly or longer steps, and no further ahead than this.
STEPS_IN_A_YEAR, LONGEST_NETWORK_HORIZON = 12, 100
# On shorter steps ETS and Theta gain under 1%, and on more series they would double the time.
MOST_SMOOTHED = 2000
Model: TypeAlias = str | ForecastingModel | None


@dataclass(frozen=True)
class Choices:
    """What the user has set. `layout` tells whether a message names flags or arguments."""

    model: Model
    input_length: int | None
    epochs: int | None
    pretrained: bool
    layout: Layout


def members_for(train: Data, task: Task, choices: Choices) -> list[Member]:
    members = (
        _named(train, task, choices)
        if choices.model is not None
        else default_members(train, task, choices)
    )
    if choices.pretrained:
        members.append(Chronos(prior=sum(member.prior for member in members)))
    return members


def default_members(train: Data, task: Task, choices: Choices) -> list[Member]:
    """The priors were chosen on the search parts of the business sets and the nine panels."""
    check_length(train, task.horizon, choices.input_length or SHORTEST_INPUT, choices)
    is_coarse = max(calendar_periods(max(train.series, key=len)), default=0) <= STEPS_IN_A_YEAR
    # Only the analog model reads holidays and covariates well, or knows a slow mover's skew.
    is_plain = not (train.covariates or task.country or is_intermittent(train))
    has_networks = is_plain and is_coarse and task.horizon <= LONGEST_NETWORK_HORIZON
    # Networks learn most from a large panel.
    is_outdone = has_networks and len(train.series) > LARGEST_SMALL_PANEL
    members: list[Member] = [_analogs(train, choices, prior=0.35 if is_outdone else 1.0)]
    if has_networks or choices.input_length:
        members.append(_networks(train, task, choices, prior=1.3))
    if is_plain and (is_coarse or len(train.series) <= MOST_SMOOTHED):
        members.append(Statistical(prior=0.7 if is_coarse else 0.15))
    return members


def is_model_name(name: str) -> bool:
    return name in ("ensemble", *MODEL_NAMES)


def checked_model(model: Model) -> Model:
    if model is None or isinstance(model, ForecastingModel):
        return model
    if not isinstance(model, str) or not is_model_name(model):
        raise ValueError(
            f"model must be one of {', '.join(MODEL_NAMES)}, or a Darts model, got {model!r}."
        )
    return None if model == "ensemble" else model


def _named(train: Data, task: Task, choices: Choices) -> list[Member]:
    if isinstance(choices.model, ForecastingModel):
        return [DartsModel.of(choices.model)]
    if choices.model == ANALOG:
        check_length(train, task.horizon, SHORTEST_INPUT, choices)
        return [_analogs(train, choices, prior=1.0)]
    return [_networks(train, task, choices, prior=1.0)]


def _analogs(train: Data, choices: Choices, prior: float) -> Analogs:
    # However short a series is, only a model that reads its covariates sees its promotions.
    member = Analogs(epochs=choices.epochs, prior=prior)
    return replace(member, needs_steps=1) if train.future_covariates else member


def _networks(train: Data, task: Task, choices: Choices, prior: float) -> Networks:
    assert choices.model is None or isinstance(choices.model, str)
    features = calendar_features(train, task.country, choices.model)
    plan = Plan.of(train, task, bool(features), choices)
    return Networks.of(plan, features, prior)
