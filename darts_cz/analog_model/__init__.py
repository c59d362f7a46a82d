"""`AnalogModel`: the `analog` package as a Darts model, and what `Forecaster` shares with it."""

from darts.utils.serialization import add_safe_globals

from darts_cz.analog.design import Units
from darts_cz.analog.encoder import Encoder
from darts_cz.analog.fitted import FittedAnalogs, FittedNetwork

add_safe_globals([FittedAnalogs, FittedNetwork, Encoder, Units])
