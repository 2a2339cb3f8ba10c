"""Draws of a VAR as a process in levels: its joint paths, and how it passes a push on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from posterity_models.arrays import Flags, Floats
from posterity_models.errors import InputError
from posterity_models.kernels import conditioning
from posterity_models.kernels.lanes import WIDTH, aligned
from posterity_models.timeline import interpolated
from posterity_models.var.design import Design

_FORGOTTEN = 10  # In units of the memory: a start this far back no longer matters.
_NEAR_ONE = 1.02
_LONGEST_BRIDGE = 500  # Beyond it, a level summed twice loses too many digits.


@dataclass(frozen=True)
class Process:
    design: Design
    coefficients: Floats
    """(draw, column, equation), with a whole number of lanes of draws."""
    root: Floats
    """(draw, target, target): the Cholesky factor of the errors' covariance."""

    @cached_property
    def autoregression(self) -> Floats:
        return self.design.autoregression(self.coefficients)

    @cached_property
    def effects(self) -> Floats:
        return self.design.effects(self.coefficients)

    @cached_property
    def covariance(self) -> Floats:
        return np.asarray(self.root @ self.root.mT)

    def anchor(self, missing: Flags) -> int:
        """The last row that ends a complete memory, or else one far enough back to guess it."""
        memory = self.design.memory
        if len(missing) >= memory and not missing[-memory:].any():
            return len(missing) - 1
        whole = np.flatnonzero(~sliding_window_view(missing.any(axis=1), memory).any(axis=1))
        earliest_end = len(missing) - int(missing[::-1].argmin(axis=0).max())
        return max(int(whole.max(initial=0)), earliest_end - _FORGOTTEN * memory) + memory - 1

    def paths(self, levels: Floats, exogenous: Floats, rng: np.random.Generator) -> Floats:
        """(time, target, path) after the first `memory` rows, through the `levels` that are known.

        `exogenous` begins after those rows, and is (time, column) or (time, column, path). The
        second half of the paths gets the first's shocks, mirrored.
        """
        count, memory, (taps, effects, sd) = self.design.count, self.design.memory, self._structural
        self._check_bridges(levels[memory:])
        if exogenous.ndim == 2:
            expected = np.dot(exogenous, effects.reshape(len(effects), -1))  # `@` is slower.
        else:
            halves = exogenous.reshape(len(exogenous), len(effects), 2, -1)
            expected = np.einsum("tcmd,cjd->tjmd", halves, effects)
        expected = expected.reshape(len(exogenous) * count, -1)
        forcing = conditioning.shocked(expected, sd, int(rng.integers(2**63)))

        known = ~np.isnan(levels) | (np.arange(len(levels)) < memory)[:, None]
        end = np.flatnonzero(known.any(axis=1))[-1] + 1
        conditioning.complete(
            np.append(np.zeros(count - 1), interpolated(levels[:end])),
            np.append(np.ones(count - 1, bool), known[:end]),
            taps,
            _in_blocks(sd),
            forcing,
        )
        return forcing.reshape(len(exogenous), count, -1)

    def propagated(self, start: Floats, pushes: Floats) -> Floats:
        """(time, draw, target, case), without shocks, from a start and under pushes alike."""
        memory, wide, (draws, count, cases) = self.design.memory, self.wide, pushes.shape[1:]
        out = np.empty((draws, memory + len(pushes), count, cases))
        out[:, :memory] = start
        for t, push in enumerate(pushes):
            out[:, memory + t] = wide @ out[:, t : memory + t].reshape(draws, -1, cases) + push
        return out[:, memory:].swapaxes(0, 1)

    def _check_bridges(self, levels: Floats) -> None:
        known = ~np.isnan(levels)
        if len(levels) > _LONGEST_BRIDGE and known.any():
            bridged = known[: np.nonzero(known)[0][-1] + 1]
            for one, column in zip(self.design.treatments, bridged.T, strict=True):
                longest = np.diff(np.flatnonzero([True, *column, True])).max() - 1
                if one.difference + one.persistent > 1 and longest > _LONGEST_BRIDGE:
                    raise InputError(
                        f"A target is unknown for over {_LONGEST_BRIDGE} periods before the last "
                        "value that is given. Give nearer conditions, or that target's history."
                    )

    @cached_property
    def wide(self) -> Floats:
        """(draw, equation, cell): what multiplies the memory, from its oldest row on."""
        matrices = self.autoregression[:, ::-1].transpose(0, 2, 1, 3)
        return matrices.reshape(*matrices.shape[:2], -1)

    @cached_property
    def typical(self) -> tuple[Floats, Floats, Floats]:
        """The means of `wide`, `effects` and `covariance`."""
        return self.wide.mean(axis=0), self.effects.mean(axis=0), self.covariance.mean(axis=0)

    @cached_property
    def _structural(self) -> tuple[Floats, Floats, Floats]:
        """The equations with independent shocks: their taps, exogenous effects and sds."""
        draws, count, _ = self.root.shape
        sd = self.root.diagonal(axis1=1, axis2=2)
        unmix = sd[:, :, None] * np.linalg.inv(self.root)
        lags = np.concatenate([unmix[:, None], -unmix[:, None] @ self.autoregression], axis=1)
        lined = lags[:, ::-1].transpose(2, 1, 3, 0).reshape(count, -1, draws)
        taps = np.array([np.roll(lined[j], count - 1 - j, axis=0) for j in range(count)])
        taps[np.arange(count)[:, None] + np.arange(taps.shape[1]) < count - 1] = 0
        effects = np.einsum("djk,dck->cjd", unmix, self.effects, order="C")
        return _in_blocks(taps), effects, sd.T.copy()


def stable(design: Design, coefficients: Floats) -> Flags:
    """Which draws have no explosive root in z. With a persistent target, 1 is tolerated."""
    matrices = design.autoregression(coefficients, in_levels=False)
    size = design.count * design.lags
    companion = np.tile(np.eye(size, k=-design.count), (len(matrices), 1, 1))
    companion[:, : design.count] = matrices.transpose(0, 2, 1, 3).reshape(-1, design.count, size)
    limit = _NEAR_ONE if any(one.persistent for one in design.treatments) else 1
    return np.asarray(np.abs(np.linalg.eigvals(companion)).max(axis=1) < limit)


def _in_blocks(array: Floats) -> Floats:
    """From (..., draw) to (block, ..., lane), with each set of lanes on one cache line."""
    blocks = np.moveaxis(array.reshape(*array.shape[:-1], -1, WIDTH), -2, 0)
    out = aligned(array.size // WIDTH, WIDTH).reshape(blocks.shape)
    out[...] = blocks
    return out
