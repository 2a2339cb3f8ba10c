"""Run nutpie until the gate is met or the budget is spent."""

import logging
import math
import time
import warnings
from collections.abc import Callable, Collection
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
import nutpie

from posterity_models.arrays import Floats
from posterity_models.diagnostics import CHAINS, Attempt, gate
from posterity_models.sampling.ladder import Ladder, Rung, shortfall
from posterity_models.spec import SamplerSpec

# ArviZ takes a run with fewer draws than chains for a mistake in shape. The gate judges it.
warnings.filterwarnings("ignore", "Found chain dimension to be longer", UserWarning)

log = logging.getLogger(__name__)

_DRAWS, _KEPT = 1_000, 1_000  # A chain's at first, and the most that are kept.
_TUNE = 400
_MOST_VALUES = 40_000_000  # In one trace: 320 MB, of which a few copies are made.
_FLOW_SHARE = 0.5  # Of the time. Only a first attempt may run into it.
_TRAINING_SHARE = 0.6  # Of the time that is left to the flow, at most.
_ROUNDS, _ROUND_TUNE = 3, 150


class Tuning(NamedTuple):
    """How a kind of model is best sampled at first."""

    diagonal: Literal["diag", "draw_diag"] = "diag"
    target_accept: float = 0.9


def sample(
    compiled: Any,
    spec: SamplerSpec,
    seed: int,
    watched: Collection[str],
    report: Callable[[int, float], None] = lambda *_: None,
    tuning: Tuning = Tuning(),  # noqa: B008
    last: Attempt | None = None,
) -> tuple[dict[str, Floats], list[Attempt]]:
    """The best attempt's (chain, draw, ...) arrays by name, and the record of every attempt.

    The record is in order of time, but for the best attempt, which comes last. The gate judges the
    `watched` variables. `report` gets the attempt's number and how much of it is done. `last` is
    the attempt that worked in the previous fit.
    """
    ladder = _ladder(compiled, spec, tuning)
    deadline = time.monotonic() + spec.max_seconds
    flow_from = deadline - _FLOW_SHARE * spec.max_seconds * (len(ladder.adaptations) > 1)
    rung: Rung | None = ladder.start(last)
    attempts: list[Attempt] = []
    best, kept = 0, {}
    while rung:
        number = len(attempts)
        limit = flow_from if attempts and rung.adaptation != "flow" else deadline
        progress = partial(report, number + 1)
        arrays, attempt = _attempt(compiled, rung, tuning, seed + number, watched, limit, progress)
        attempts.append(attempt)
        _log(number + 1, rung, attempt)
        if not number or shortfall(attempt) < shortfall(attempts[best]):
            best, kept = number, arrays
        if attempt.passed:
            break
        if time.monotonic() > deadline:
            reasons = (
                *attempts[best].reasons,
                f"sampler.max_seconds ({spec.max_seconds:g}) ran out",
            )
            attempts[best] = attempts[best].model_copy(update={"reasons": reasons})
            break
        rung = ladder.above(rung, attempt, flow_from - time.monotonic())
    attempts.append(attempts.pop(best))
    return kept, attempts


def _ladder(compiled: Any, spec: SamplerSpec, tuning: Tuning) -> Ladder:
    room = _MOST_VALUES // (CHAINS * compiled.n_expanded)
    most = min(spec.max_draws // CHAINS, max(room, _DRAWS))
    auto = ("diag", "flow") if most >= _DRAWS else ("diag",)
    adaptations = auto if spec.adaptation == "auto" else (spec.adaptation,)
    return Ladder(adaptations, tuning.target_accept, _DRAWS, most)


def _attempt(
    compiled: Any,
    rung: Rung,
    tuning: Tuning,
    seed: int,
    watched: Collection[str],
    deadline: float,
    report: Callable[[float], None],
) -> tuple[dict[str, Floats], Attempt]:
    """The draws that are kept, and the verdict on all of them."""
    start, gradients = time.monotonic(), 0
    settings = {
        "adaptation": "low_rank" if rung.adaptation == "low_rank" else tuning.diagonal,
        "target_accept": rung.target_accept,
    }
    model, before = compiled, 0.0
    if rung.adaptation == "flow":
        before = _TRAINING_SHARE
        until = start + before * (deadline - start)
        model, gradients = _learn(
            compiled, rung.draws, seed, until, lambda done: report(before * done), settings
        )
    trace = _run(
        model,
        deadline,
        lambda done: report(before + (1 - before) * done),
        tune=_TUNE,
        draws=rung.draws,
        seed=seed,
        **settings,
    )
    arrays = {name: variable.values for name, variable in trace.posterior.items()}
    quantities = [_flat(arrays[name]) for name in watched if name in arrays]
    verdict = gate(
        np.moveaxis(np.concatenate(quantities, axis=2), 2, 0),
        int(trace.sample_stats["diverging"].sum()),
        CHAINS * rung.draws,
    )
    attempt = Attempt(
        **dict(verdict),
        adaptation=rung.adaptation,
        target_accept=rung.target_accept,
        seconds=time.monotonic() - start,
        gradients=gradients + _gradients(trace),
        why=rung.why,
    )
    kept = np.linspace(0, rung.draws, min(rung.draws, _KEPT), endpoint=False).astype(int)
    return {name: _padded(a, rung.draws).take(kept, axis=1) for name, a in arrays.items()}, attempt


def _learn(
    compiled: Any,
    draws: int,
    seed: int,
    deadline: float,
    report: Callable[[float], None],
    settings: dict[str, Any],
) -> tuple[Any, int]:
    """The model through a flow, and the gradients that this took.

    Each round samples through the flow so far, and so reaches further into a funnel than the last.
    """
    from posterity_models.sampling.flow import Flow
    from posterity_models.sampling.training import train

    flow, model, gradients = Flow.identity(compiled.n_dim), compiled, 0
    rounds: list[tuple[Floats, Floats]] = []
    for round_seed in np.random.SeedSequence(seed).generate_state(_ROUNDS):
        trace = _run(
            model,
            deadline,
            lambda done: report((len(rounds) + done) / _ROUNDS),
            tune=_ROUND_TUNE,
            draws=min(math.ceil(draws / 8), _DRAWS),
            seed=int(round_seed),
            store_unconstrained=True,
            **settings,
        )
        gradients += _gradients(trace)
        if time.monotonic() > deadline:
            break
        z = np.concatenate(trace.sample_stats["unconstrained_draw"].values)
        rounds.append(flow.scores(compiled, z))
        x, scores = map(np.concatenate, zip(*rounds[-2:], strict=True))
        flow = train(x, scores, deadline)
        model, gradients = flow.warp(compiled), gradients + len(z)
    return model, gradients


def _run(compiled: Any, deadline: float, report: Callable[[float], None], **settings: Any) -> Any:
    def progress(chains: list[Any]) -> None:
        report(sum(chain.finished_draws / chain.total_draws for chain in chains) / len(chains))

    sampler = nutpie.sample(
        compiled,
        chains=CHAINS,
        blocking=False,
        progress_bar=False,
        progress_callback=progress,
        progress_rate=250,
        **settings,
    )
    try:
        return sampler.wait(timeout=max(deadline - time.monotonic(), 1e-3))
    except TimeoutError:
        return sampler.abort()
    except BaseException:
        sampler.cancel()
        raise


def _gradients(trace: Any) -> int:
    groups = (trace[name] for name in trace.children if name.endswith("sample_stats"))
    return sum(int(group["n_steps"].sum()) for group in groups if "n_steps" in group)


def _log(number: int, rung: Rung, attempt: Attempt) -> None:
    log.info(
        "Attempt %d (%s, target_accept %g, %d draws a chain; why: %s) "
        "took %.1f s and %d gradients: %s",
        number,
        *rung,
        attempt.seconds,
        attempt.gradients,
        "; ".join(attempt.reasons) or "passed",
    )


def _flat(array: Floats) -> Floats:
    return array.reshape(*array.shape[:2], math.prod(array.shape[2:]))


def _padded(array: Floats, draws: int) -> Floats:
    """Fill in for the draws that an interrupted run lacks."""
    whole = np.full((CHAINS, draws, *array.shape[2:]), np.nan)
    whole[: len(array), : array.shape[1]] = array
    return whole
