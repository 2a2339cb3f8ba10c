"""How exact the pooling is, on simulated fleets.

    python benchmarks/hierarchy.py

First the zero-sum form with recovery is held against the ordinary hierarchical model, which is
solved without a sampler. Then the two stages are held against one joint fit in PyMC.
"""

from typing import Any

import numpy as np
import nutpie
import pandas as pd
import pymc as pm
from arviz_stats.base import array_stats

from posterity_models import Spec, fit
from posterity_models.fleet import hierarchy
from posterity_models.sampling.compilation import compile_model
from posterity_models.spec import SamplerSpec

# (term, member): each member's level. In the nested one, the second term lies within the first.
LAYOUTS = {
    "crossed": np.array([np.arange(24) % 3, np.arange(24) // 3 % 4]),
    "nested": np.array([np.arange(24) % 3, np.arange(24) % 12]),
}


def ordinary(values: Any, errors: Any, codes: Any, count: int = 60_000) -> dict[str, Any]:
    """Posterior means and sds with unconstrained effects.

    Given the scales all is normal, so prior draws of the scales are weighted by their evidence.
    """
    center, sd = hierarchy.spread(values, errors)
    rng, shape = np.random.default_rng(0), (3, count, 1, 1)
    own, first, second = (
        sd * rng.gamma(hierarchy.SCALE_SHAPE, 1 / hierarchy.SCALE_RATE, shape)
    ) ** 2
    common, same = (sd * hierarchy.MEAN_SD) ** 2, codes[:, :, None] == codes[:, None, :]
    covariance = common + first * same[0] + second * same[1] + own * np.eye(len(values))
    covariance += np.diag(errors**2)
    precision, y = np.linalg.inv(covariance), values - center
    log_weights = -0.5 * (np.linalg.slogdet(covariance)[1] + precision @ y @ y)
    weights = np.exp(log_weights - log_weights.max())
    weights /= weights.sum()
    own, first, second = own[:, 0], first[:, 0], second[:, 0]
    flat, whole = np.full((count, len(y)), common), (common + first + second + own)[:, 0]
    targets = {
        "population mean": (flat, common),
        "new member, one new level": (flat + first * (codes[0] == 0), whole),
        "new member, two new levels": (flat, whole),
    }
    moments = {}
    for name, (between, variance) in targets.items():
        gain = np.einsum("nij,nj->ni", precision, between)
        means, variances = center + gain @ y, variance - (gain * between).sum(axis=1)
        mean = weights @ means
        moments[name] = mean, np.sqrt(weights @ (variances + (means - mean) ** 2))
    return moments


def zero_sum(layout: str) -> pd.DataFrame:
    """Our means and sds less the ordinary model's, in Monte Carlo errors."""
    codes, rng = LAYOUTS[layout], np.random.default_rng(1)
    levels, errors = tuple((codes.max(axis=1) + 1).tolist()), rng.uniform(0.1, 0.5, 24)
    values = 5 + sum(rng.normal(0, 1, n)[at] for n, at in zip(levels, codes, strict=True))
    values = values + rng.normal(0, np.hypot(0.4, errors))
    ours, attempts = hierarchy.explain(
        values, errors, codes, levels, np.empty((24, 0)), SamplerSpec(), rng
    )
    assert attempts[-1].passed
    new = np.vstack([ours.scales, ours.own]) * rng.standard_normal((3, len(ours.own)))
    draws = {
        "population mean": ours.mean,
        "new member, one new level": ours.mean + ours.effects[0] + new[1:].sum(axis=0),
        "new member, two new levels": ours.mean + new.sum(axis=0),
    }
    rows = []
    for name, (mean, sd) in ordinary(values, errors, codes).items():
        sample = draws[name][None]
        rows.append(
            {
                "layout": layout,
                "quantity": name,
                "mean": (sample.mean() - mean) / array_stats.mcse(sample),
                "sd": (sample.std() - sd) / array_stats.mcse(sample, method="sd"),
            }
        )
    return pd.DataFrame(rows)


def joint_fit(log_y: Any, x: Any, codes: Any) -> Any:
    """Size, the regressor's effect and the log noise each get a hierarchy, all in one model."""
    x = x - x.mean(axis=1, keepdims=True)
    slopes = (x * log_y).sum(axis=1) / (x * x).sum(axis=1)
    rest = log_y - log_y.mean(axis=1, keepdims=True) - slopes[:, None] * x
    crude = {"size": log_y.mean(axis=1), "x": slopes, "noise": np.log(rest.std(axis=1))}
    with pm.Model() as model:
        members = {}
        for name, values in crude.items():
            rate = hierarchy.SCALE_RATE / values.std()
            scales = pm.Gamma(f"{name} scales", hierarchy.SCALE_SHAPE, rate, shape=3)
            mean = pm.Normal(f"{name} mean", values.mean(), hierarchy.MEAN_SD * values.std())
            own, *groups = (
                pm.Deterministic(f"{name} {n}", scales[n] * pm.Normal(f"z {name} {n}", shape=count))
                for n, count in enumerate([len(values), *(codes.max(axis=1) + 1).tolist()])
            )
            total = mean + own + groups[0][codes[0]] + groups[1][codes[1]]
            members[name] = pm.Deterministic(name, total)[:, None]
        expected = members["size"] + members["x"] * x
        pm.Normal("y", expected, pm.math.exp(members["noise"]), observed=log_y)
    settings = {"chains": 4, "target_accept": 0.95, "tune": 1_000, "progress_bar": False}
    trace = nutpie.sample(compile_model(model), seed=0, **settings)
    return {name: np.concatenate(draws.values) for name, draws in trace.posterior.items()}


def two_stages() -> pd.DataFrame:
    """Our medians less the joint fit's, in its sds; and the ratio of the 80% intervals' widths."""
    codes, rng = np.array([np.arange(24) % 4, np.arange(24) // 4]), np.random.default_rng(2)

    def hierarchical(mean: float, sd: float) -> Any:
        groups = rng.normal(0, sd, 4)[codes[0]] + rng.normal(0, sd, 6)[codes[1]]
        return (mean + groups + rng.normal(0, sd / 2, 24))[:, None]

    x = rng.normal(size=(24, 8))
    x -= x.mean(axis=1, keepdims=True)
    log_y = hierarchical(5, 0.6) + hierarchical(0.2, 0.1) * x
    log_y += np.exp(hierarchical(-1.8, 0.2)) * rng.normal(size=x.shape)
    a, b = codes.repeat(8, axis=1)
    frame = pd.DataFrame({"a": a, "b": b, "ds": np.tile(range(8), 24), "x": x.ravel()})
    model = {"trend": "none", "transform": "log", "outliers": "keep", "regressors": ["x"]}
    spec = Spec.model_validate({"name": "small", "data": {"series": ["a", "b"]}, "model": model})
    ours, joint = fit(spec, frame.assign(y=np.exp(log_y).ravel())), joint_fit(log_y, x, codes)

    def new(name: str) -> Any:
        """For each known level of a, in a new level of b."""
        own, _, level = joint[f"{name} scales"].T[..., None] * rng.normal(size=(3, 4_000, 1))
        return joint[f"{name} mean"][:, None] + joint[f"{name} 1"] + level + own

    def outcome(size: Any, slope: Any, noise: Any) -> Any:
        return size + slope + np.exp(noise) * rng.normal(size=size.shape)

    levels, ahead = ["0.1", "0.5", "0.9"], {"ds": 8, "x": 1.0}
    newcomers = pd.DataFrame({"a": range(4), "b": 99})
    fitted = ours.forecast(1, future=frame[frame["ds"] == 0].assign(**ahead)).sort_values(
        ["b", "a"]
    )
    unseen = ours.forecast(1, new_members=newcomers, future=newcomers.assign(**ahead))
    pairs = {
        "fitted members' forecasts": (
            np.log(fitted[levels]),
            outcome(*map(joint.get, ("size", "x", "noise"))),
        ),
        "new members' forecasts": (
            np.log(unseen[levels]),
            outcome(*map(new, ("size", "x", "noise"))),
        ),
    }
    for term in ("size", "x"):
        effects = [joint[f"{term} {n}"] for n in (1, 2)]
        centred = np.hstack([each - each.mean(axis=1, keepdims=True) for each in effects])
        pairs[f"group effects on {term}"] = ours.effects(terms=[term])[levels], centred
    rows = []
    for name, (quantiles, draws) in pairs.items():
        (low, middle, high), theirs = quantiles.to_numpy().T, np.quantile(draws, [0.1, 0.5, 0.9], 0)
        apart, widths = (
            np.abs(middle - theirs[1]) / draws.std(axis=0),
            (high - low) / np.ptp(theirs, axis=0),
        )
        figures = {"mean gap": apart.mean(), "largest gap": apart.max(), "width": widths.mean()}
        rows.append({"quantity": name, **figures})
    return pd.DataFrame(rows)


if __name__ == "__main__":
    for table in (pd.concat(map(zero_sum, LAYOUTS)), two_stages()):
        print(table.to_string(index=False, float_format="{:.2f}".format), end="\n\n")
