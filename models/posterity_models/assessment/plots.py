"""Trace and rank plots, drawn by ArviZ."""

import math
import warnings
from pathlib import Path

import arviz_base
import arviz_plots
import matplotlib
import numpy as np
from arviz_stats.base import array_stats

from posterity_models.arrays import Floats
from posterity_models.counts import CountMember
from posterity_models.diagnostics import CHAINS
from posterity_models.model import Model
from posterity_models.posterior import labelled

# The gate reports a low effective sample size, and of all draws.
warnings.filterwarnings("ignore", "At least one parameter has an ESS below", UserWarning, "arviz")

_PANELS = 6


def save(model: Model, folder: Path) -> None:
    """trace.png and rank.png, of the quantities that mixed worst. Nothing if none was sampled."""
    sampled = {name: draws for name, draws in _quantities(model).items() if np.ptp(draws) > 0}
    worst = sorted(sampled, key=lambda name: array_stats.ess(sampled[name]))[:_PANELS]
    if not worst:
        return
    named = {name.replace("/", "∕"): sampled[name] for name in worst}  # xarray's separator.
    posterior = arviz_base.dict_to_dataset(named)
    # On correlated draws, the rank plot's test raises several times its share of false alarms.
    thinned = posterior.azstats.thin(sample_dims="draw")
    height = 3 * math.ceil(len(worst) / 3)
    matplotlib.use("agg")
    with matplotlib.rc_context({"text.parse_math": False}):
        for name, plot, draws in (
            ("trace", arviz_plots.plot_trace, posterior),
            ("rank", arviz_plots.plot_rank, thinned),
        ):
            figure = (
                plot(
                    draws,
                    backend="matplotlib",
                    col_wrap=3,
                    figure_kwargs={"figsize": (13, height), "layout": "none"},
                )
                .viz["figure"]
                .item()
            )
            # Margins that matplotlib works out would double the time.
            figure.subplots_adjust(0.06, 0.55 / height, 0.98, 1 - 0.4 / height, 0.25, 0.45)
            figure.savefig(folder / f"{name}.png", dpi=80)
            matplotlib.pyplot.close(figure)


def _quantities(model: Model) -> dict[str, Floats]:
    """(chain, draw) by name: a fleet's population, or else the first member's scales."""
    if population := model.population:
        explained, features = population.explained, population.summary.features.names
        return {
            f"{feature}: {name}": draws.reshape(CHAINS, -1)
            for name, table in (("mean", explained.mean), ("sd of members", explained.own))
            for feature, draws in zip(features, table, strict=True)
        }
    if isinstance(member := model.members[0], CountMember):
        return {}
    posterior, found = labelled(member), {}
    for name in ("r2", "sigma", "variance", "persistence"):
        if name in posterior:
            values = posterior[name]
            for at in np.ndindex(values.shape[2:]):
                where = [
                    str(values[axis][n].item()) for axis, n in zip(values.dims[2:], at, strict=True)
                ]
                found[", ".join([name, *where])] = values.to_numpy()[:, :, *at]
    return found
