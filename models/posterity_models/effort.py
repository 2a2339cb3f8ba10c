"""What a forecast will cost, from the sizes of the request and the model alone."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from posterity_models import limits
from posterity_models.fleet.newcomers import ENOUGH
from posterity_models.regression.member import Member
from posterity_models.request import ForecastRequest
from posterity_models.var.member import VarMember

if TYPE_CHECKING:
    from posterity_models.model import Model

# Milliseconds on one core.
_REQUEST, _SERIES, _ROW, _NUMBER = 0.1, 0.2, 0.01, 1e-4
_STEP = 0.001  # For each state and period of a series' paths.
_FILTER = 2e-4  # For each state² and period of a series that is filtered anew.
_UPDATE, _NEWCOMER, _NEWCOMERS_FIT = 2, 5, 100
_REGRESSOR_MODEL = 30
_CONDITIONS = 10  # They may lie far beyond the horizon.


@dataclass(frozen=True)
class Workload:
    """The sizes of a model that decide how long it takes to answer."""

    keys: tuple[str, ...]
    series: int
    targets: int
    states: int
    length: float
    """The periods of an average series that `history` may have filtered anew."""
    components: int
    modelled: int
    """Regressors with `future: model`."""

    @classmethod
    def of(cls, model: "Model") -> Self:
        member, described = model.specimen, model.description.members
        states, components, length = 100, 1, 0.0  # A count's draw costs as much as so many states.
        if isinstance(member, Member):
            states, components = len(member.system.states), len(member.system.design.components) + 1
            length = sum(one.observed + one.unobserved for one in described) / len(described)
            if member.summed:
                length = states / 3 + length / 1_000
        elif isinstance(member, VarMember):
            states = member.design.count * member.design.memory
            components = member.design.count + len(member.design.exogenous_parts) + 2
        modelled = sum(one.future == "model" for one in model.spec.model.regressors.values())
        sizes = len(model.roster), len(model.schema.targets), states, length, components, modelled
        return cls(model.schema.keys, *sizes)

    def milliseconds(self, request: ForecastRequest) -> float:
        """It errs high for `history`, as if each series in it were filtered anew."""
        series, new, history = self._asked(request), len(request.new_members), len(request.history)
        paths = _SERIES + _STEP * self.states * self.targets * request.horizon
        paths += _REGRESSOR_MODEL * self.modelled
        paths += _CONDITIONS * bool(self.targets > 1 and (request.future or request.baseline))
        paths *= (1 + (request.baseline is not None)) * (1 + 3 * request.components)
        named = {tuple(map(row.get, self.keys)) for row in request.history}
        updated = min(series - new, len(named))
        return (
            _REQUEST
            + series * paths
            + _ROW * _rows(request)
            + _NUMBER * self._numbers(request)
            + _FILTER * self.states**2 * (updated * self.length + history)
            + _UPDATE * updated
            + _NEWCOMER * new
            + _NEWCOMERS_FIT * min(new, history // ENOUGH)
        )

    def check(self, request: ForecastRequest) -> None:
        limits.NEW_MEMBERS.check(len(request.new_members))
        limits.ROWS.check(_rows(request))
        limits.PERIODS.check(self._periods(request))
        limits.NUMBERS.check(self._numbers(request))
        limits.SECONDS.check(self.milliseconds(request) / 1_000)

    def _asked(self, request: ForecastRequest) -> int:
        if request.series is None and not request.new_members:
            return self.series
        return len(request.series or ()) + len(request.new_members)

    def _periods(self, request: ForecastRequest) -> int:
        return self._asked(request) * self.targets * request.horizon

    def _numbers(self, request: ForecastRequest) -> int:
        columns = 1 + len(request.quantiles) + len(request.exceeds) + request.paths
        return self._periods(request) * (columns + self.components * request.components)


def _rows(request: ForecastRequest) -> int:
    return len(request.history) + len(request.future) + len(request.baseline or ())
