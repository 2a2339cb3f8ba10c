"""How much one request may ask for, and how large a model may be. docs/limits.md lists them."""

from typing import NamedTuple

from posterity_models.errors import LimitError


class Limit(NamedTuple):
    most: int
    of: str
    remedy: str

    def check(self, count: float) -> None:
        if count > self.most:
            raise LimitError(
                f"That is {count:,.0f} {self.of}, and the limit is {self.most:,}. {self.remedy}."
            )


# Bounds of single fields, which their schemas state.
MAX_HORIZON = 10_000
MAX_IMPULSE_HORIZON = 1_000
MAX_PATHS = 1_000
MAX_QUANTILES = 999
MAX_THRESHOLDS = 100
MAX_LAG = 400
MAX_MA = 24

_SPLIT = "Split the request by series"

NEW_MEMBERS = Limit(10_000, "new members", _SPLIT)
ROWS = Limit(2_000_000, "rows of history, future and baseline", _SPLIT)
PERIODS = Limit(2_000_000, "series × targets × periods", f"{_SPLIT}, or ask for a shorter horizon")
NUMBERS = Limit(
    20_000_000, "numbers in the answer", "Ask for fewer series, periods, quantiles or paths"
)
SECONDS = Limit(600, "seconds of estimated work", f"{_SPLIT}, or refit with the history")
REPORTED = Limit(100, "series to report on", "Name fewer in `series`")
# A period of one quantity takes 16 kB, over all its paths.
TERMS = Limit(20_000, "components × periods", "Ask for a shorter horizon, or leave components out")
TOTALS = Limit(100_000, "totals × periods", f"{_SPLIT}, or total by fewer factors")
JOINT = Limit(25_000, "values in each joint path", "Ask for a shorter horizon, or fewer impulses")

SERIES = Limit(50_000, "series", "Make several models, each with its own data.where")
CELLS = Limit(
    200_000_000, "periods × columns in all the series", "Keep fewer with data.where or data.start"
)
TARGETS = Limit(60, "targets", "List fewer in data.target, or make them series of one target")
REGRESSORS = Limit(200, "regressors", "List fewer in model.regressors")
TRAITS = Limit(100, "groups and attributes", "List fewer in model.groups and model.attributes")
SEASONS = Limit(10, "seasons", "List fewer in model.seasons")
STATES = Limit(
    500, "states (coefficients and moving parts)", "Use fewer lags, regressors, knots or seasons"
)
COEFFICIENTS = Limit(10_000, "coefficients in the VAR", "Lower model.lags, or list fewer targets")
