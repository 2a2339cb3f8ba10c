"""From a series' joint paths to the numbers that a request asks for."""

from dataclasses import dataclass
from functools import cached_property
from math import isfinite
from typing import Any

import numpy as np

from posterity_models.arrays import Floats, Ints
from posterity_models.draws import DRAWS
from posterity_models.errors import InputError, about
from posterity_models.forecast import SeriesForecast, label
from posterity_models.kernels import ranks
from posterity_models.paths import Paths
from posterity_models.request import ForecastRequest

_STRIDE = 619  # Spreads any number of paths over the chains, and keeps step with no pattern.


@dataclass(frozen=True)
class Summary:
    request: ForecastRequest

    def ahead(self, joint: Paths, **labels: Any) -> SeriesForecast:
        """Of the horizon. Sums are taken along each path first."""
        paths, components = joint.values[-self.request.horizon :], joint.components
        if self.request.cumulative:
            paths = paths.cumsum(axis=0)
            components = {name: means.cumsum() for name, means in components.items()}
        return self.of(
            paths, components={name: means.tolist() for name, means in components.items()}, **labels
        )

    def of(self, paths: Floats, **fields: Any) -> SeriesForecast:
        mean, *quantiles = ranks.summarise(paths, self._ranks).tolist()
        if not isfinite(sum(mean)):
            overflows = "The forecast overflows. Check the request's values and units."
            raise InputError(about(fields["series"], overflows))
        if count := self.request.paths:  # The second half mirrors the first.
            fields["paths"] = paths[:, np.sort(np.arange(count) * _STRIDE % DRAWS)].T.tolist()
        return SeriesForecast(
            mean=mean,
            quantiles=dict(zip(self._levels, quantiles, strict=True)),
            exceeds={label(at): (paths > at).mean(axis=1).tolist() for at in self.request.exceeds},
            **fields,
        )

    @cached_property
    def _levels(self) -> list[str]:
        return list(map(label, self.request.quantiles))

    @cached_property
    def _ranks(self) -> Ints:
        """A quantile is one of the paths' values, so those of counts are whole numbers."""
        return np.array([round(level * (2 * DRAWS - 1)) for level in self.request.quantiles])
