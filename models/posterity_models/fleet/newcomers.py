"""A member that the fit has not seen: its draws come from the population."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from posterity_models import inputs
from posterity_models.arrays import Floats
from posterity_models.components.regressor import Regressor
from posterity_models.draws import DRAWS, key_for, seed_for
from posterity_models.errors import InputError
from posterity_models.fleet import variances
from posterity_models.fleet.features import per_feature, pooled
from posterity_models.fleet.importance import Weighted
from posterity_models.fleet.kin import Siblings
from posterity_models.fleet.members import Fitter, Task, informed
from posterity_models.fleet.population import Population
from posterity_models.fleet.survey import measure
from posterity_models.kernels import updating
from posterity_models.kernels.system import Rows as SystemRows
from posterity_models.kernels.system import Transitions, transitions
from posterity_models.kernels.updating import NOWHERE, UNDRAWN
from posterity_models.regression import choices
from posterity_models.regression.design import Design, Quirks, System
from posterity_models.regression.member import Settled, used
from posterity_models.regression.notes import quirk_notes
from posterity_models.regression.outlook import Outlook
from posterity_models.spec import Spec
from posterity_models.tables import Rows, Schema, Series, Traits
from posterity_models.transforms import forward

ENOUGH = 16  # With so many observations, a new member is fitted as the others were.
_FAR = 4.0  # In sd: an attribute beyond it gets a note.
_ODD = 1.5  # In sd: a history beyond it is not of the size that the population expects.
_NO_ROWS = SystemRows(np.empty(0), np.empty((0, 0)), np.empty(0), np.empty(0))
_COPIES = 4  # Candidates for each of the population's draws, when there is history to weigh them.


def first_rows(
    spec: Spec, schema: Schema, key: tuple[str, ...], history: Rows | None, origin: int
) -> Series:
    """A new member's history as a series. Without one, it starts just after the origin."""
    start = origin + 1 if history is None else int(history.steps[0])
    series = Series(key, start, np.empty(0), np.empty((0, len(schema.regressors))))
    return series if history is None else inputs.with_history(spec, schema, series, history)


@dataclass(frozen=True)
class Newcomer:
    spec: Spec
    schema: Schema
    population: Population
    series: Series
    """Its first observations, if any."""
    traits: Traits
    siblings: Siblings
    planned: Rows | None
    """Its future regressors."""

    def outlook(self) -> Outlook:
        """A few observations reweight the population's draws. More, or odd ones, get a fit."""
        count, lags = (
            int((~np.isnan(self.series.target)).sum()),
            self.population.summary.design.lags,
        )
        if lags and count <= max(lags.lags):
            raise InputError(
                f"With lags, a new member needs over {max(lags.lags)} rows of history."
            )
        outlook = (None if lags or count >= ENOUGH else self._reweighted()) or self._fitted()
        floor = choices.floor(self.spec.model, np.append(self.series.target, self.siblings.least))
        return replace(outlook, floor=floor, notes=outlook.notes + self._notes())

    @cached_property
    def _features(self) -> Floats:
        return self.population.predicted(self.spec, self.series.key, self.traits)

    def _notes(self) -> list[str]:
        groups, factors = self.population.summary.groups, self.traits.factors
        far = np.abs(groups.numbers([self.traits])[0]) > _FAR
        return [
            f"{attribute.name} is far from the fitted members' values, around {attribute.center:g}."
            for attribute in compress(groups.attributes, far)
        ] + [
            f"{term.name} {factors[term.name]!r} is a level that the fit has not seen."
            for term in groups.terms
            if term.name in factors.keys() - self.schema.keys
            and term.level(self.traits) not in term.positions
        ]

    def _reweighted(self) -> Outlook | None:
        """None if too few draws suit its history."""
        population, series, summary = self.population, self.series, self.population.summary
        rng = np.random.default_rng([*seed_for(self.spec, series.key), 6])
        link, transform = summary.features.link, summary.design.scale.transform
        observed = not np.isnan(series.target).all()
        copies = _COPIES if observed else 1
        own = population.explained.own.astype(float)
        features, sds = np.tile(self._features[:2], copies), np.tile(own[:2], copies)
        size, log_weights = self._sizes(features[0], sds[0] * summary.own_size, rng)
        level = link.level(transform, size)
        reach = link.reach(transform, level)
        volatility = features[1] + sds[1] * rng.standard_normal(len(size))
        unit = reach * np.exp(np.clip(volatility + summary.size_slope * size, *summary.bounds[1]))
        common = float(np.median(unit))

        system = System(self._design(common, float(np.median(reach))), self.schema.calendar)
        log_variance, persistence = variances.unpack(
            system, population.variances.draw(len(size), rng)
        )
        log_variance += 2 * np.log(unit / common)[:, None]
        moves = transitions(system.dynamics, log_variance, persistence)
        means = np.zeros_like(moves.initial)
        means[0] = level / common
        for k, state in enumerate(system.states):
            if state.name in summary.features.states:
                f = summary.features.names.index(state.name)
                (low, high), factor = summary.bounds[f], per_feature(state, reach, common)
                means[k] = np.tile(self._features[f].clip(low, high), copies) * factor
                sd = np.minimum(own[f], (high - low) / 2)
                moves.initial[k] = (np.tile(sd, copies) * factor) ** 2

        rows, at = used(system.rows(series, Quirks())) if observed else _NO_ROWS, np.arange(DRAWS)
        key, anchor = key_for(self.spec, series.key, "newcomer"), series.start - 1 + len(rows.noise)
        if observed:
            _, fit = updating.advance(
                NOWHERE, means, moves, rows, system.dynamics, UNDRAWN, NOWHERE
            )
            if not (weighted := Weighted.smoothed(log_weights + fit)).reliable:
                return None
            at = weighted.resample(DRAWS, rng)
        # States are drawn after the picking, so a candidate that is picked twice gets two.
        picked = Transitions(*(array.take(at, axis=-1) for array in moves))
        last, _ = updating.advance(
            NOWHERE, means.take(at, axis=1), picked, rows, system.dynamics, key, NOWHERE
        )
        draws = variances.as_draws(system, log_variance[at], persistence[at], last)
        fields = self.spec, self.schema, system, series, Quirks(), anchor, draws
        return Outlook(*fields, floor=None, notes=[], aligned=not observed)

    def _fitted(self) -> Outlook:
        population, summary, calendar = (
            self.population,
            self.population.summary,
            self.schema.calendar,
        )
        settled = Settled.found(self.spec.model, calendar, self.series, summary.design)
        settled = settled.following(summary.design.common)
        system, fleet = System(settled.design, calendar), System(summary.design, calendar)
        redundant = {state.name for state in pooled(fleet)} - set(summary.features.states)
        if not (survey := measure(calendar, redundant, (self.series, settled))).exact:
            own = survey.measurements(summary.features.link, system)
            own[1, 0] -= summary.size_slope * own[0, 0]
            spread = (population.explained.own.astype(float) ** 2).mean(axis=1)
            others = np.column_stack(
                [self._features.mean(axis=1), self._features.var(axis=1), spread]
            )
            settled = informed(survey, summary.features, system, own, others)
        fitter = Fitter(self.spec, self.schema, variances.names(fleet), population.variances)
        member, verdict = fitter.member(Task(self.series, settled), rescue=False)
        notes = quirk_notes(system, self.series, settled.quirks)
        if not verdict.passed and not survey.exact:
            notes.append("Its posterior is only rough. Add it to the table and refit.")
        return replace(member.outlook(None), notes=notes)

    def _sizes(self, mean: Floats, sd: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Sizes and their log weights. History draws them toward itself, where the weight is.

        An odd history draws them all the way, so that few will count and it gets a fit of its own.
        """
        summary, normals = self.population.summary, rng.standard_normal(len(mean))
        link, transform = summary.features.link, summary.design.scale.transform
        values = forward(transform, self.series.target[~np.isnan(self.series.target)])
        if not len(values) or (link.multiplies and transform != "log" and values.mean() <= 0):
            return np.clip(mean + sd * normals, *summary.bounds[0]), np.zeros(len(mean))
        level = np.array(values.mean())
        seen, scatter = link.size(transform, level), values.std() / link.reach(transform, level)
        error = np.hypot(0.15, scatter) + 0.3 / len(values)
        usual = np.sqrt(mean.var() + np.mean(sd**2) + scatter**2 / len(values))
        trust = 1 if abs(seen - mean.mean()) > _ODD * usual else sd**2 / (sd**2 + error**2)
        spread = error * np.sqrt(trust)
        size = mean + trust * (seen - mean) + spread * normals
        return size, 0.5 * (normals**2 - ((size - mean) / sd) ** 2) + np.log(spread / sd)

    def _design(self, unit: float, reach: float) -> Design:
        fleet = self.population.summary.design
        ends = np.cumsum([len(regressor.segments) for regressor in fleet.regressors], dtype=int)
        usual = np.split(self.siblings.typical, ends, axis=1)
        changes = {
            "scale": fleet.scale.model_copy(update={"unit": unit}),
            "regressors": tuple(map(self._centred, fleet.regressors, usual)),
            "common": fleet.common and fleet.common.model_copy(update={"reach": reach / unit}),
            "pooled": {fleet.trend.states()[0].name: (0.0, 0.0)},
        }
        return fleet.model_copy(update=changes)

    def _centred(self, regressor: Regressor, usual: Floats) -> Regressor:
        """Its size is that at its usual value of the regressor; `usual` is (sibling, segment, 2).

        That is its siblings' value, as far as they agree, and else what its own rows show.
        """
        known = np.empty(0)
        for rows in (self.planned or self.series, self.series):
            values = rows.regressors[:, regressor.column]
            known = values[~np.isnan(values)] if not np.isnan(values).all() else known
        segments = []
        for part, (centers, sds) in zip(
            regressor.adapted(known).segments, usual.transpose(1, 2, 0), strict=True
        ):
            trust = centers.var() / (centers.var() + np.mean(sds**2)) if len(known) else 0
            center = centers.mean() + trust * (part.center - centers.mean())
            segments.append(part.model_copy(update={"center": center, "sd": sds.mean()}))
        return regressor.model_copy(update={"segments": tuple(segments)})
