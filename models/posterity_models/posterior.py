"""A member's draws under names and in units that users know."""

import numpy as np
import xarray as xr

from posterity_models import counts
from posterity_models.regression.member import Member
from posterity_models.regression.outlook import DRAWS, seed_for


def labelled(member: Member | counts.CountMember) -> xr.Dataset:
    """Scales are those of the transformed target, and coefficients are per unit of a regressor."""
    if isinstance(member, counts.CountMember):
        rng = np.random.default_rng(seed_for(member.spec, member.series.key))
        row, column = member.outlook(None).draw(DRAWS, rng)
        drawn = {"discount": counts.DISCOUNTS[row], "dispersion": counts.DISPERSIONS[column]}
        named = {name: (("chain", "draw"), values[None]) for name, values in drawn.items()}
        return xr.Dataset(named, {"chain": [0], "draw": range(DRAWS)})
    system, draws, unit = member.system, member.draws, member.settled.design.scale.unit
    reported = {k: state for k, state in enumerate(system.states) if state.unit is not None}
    per_unit = [1 if state.lag else unit / (state.unit or 1) for state in reported.values()]
    chain, draw = draws.r2.shape
    sample = ("chain", "draw")
    variables = {
        "r2": (sample, draws.r2),
        "sigma": (sample, draws.sigma * unit),
        "variance": ((*sample, "part"), np.exp(draws.log_variance) * unit**2),
        "persistence": ((*sample, "state"), draws.persistence),
        "coefficient": ((*sample, "term"), draws.state[..., list(reported)] * per_unit),
    }
    coords = {
        "chain": range(chain),
        "draw": range(draw),
        "part": [part.name for part in system.parts],
        "state": [persistence.name for persistence in system.persistences],
        "term": [state.name for state in reported.values()],
    }
    dataset = xr.Dataset(variables, coords)
    return dataset.drop_dims([name for name, labels in coords.items() if not len(labels)])
