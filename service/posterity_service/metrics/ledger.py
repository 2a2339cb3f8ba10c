"""The one Ray actor that adds up every replica's requests.

Its process imports this module, which therefore imports little.
"""

import time
from typing import NamedTuple

LABELS = ("method", "route", "model", "status")
BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)  # Seconds.
_GONE_SECONDS = 30

type Tally = dict[tuple[str, str, str, int], list[float]]
"""By `LABELS`: the requests in each of the ranges that `BOUNDS` divide, then all their seconds."""


class Totals(NamedTuple):
    tally: Tally
    by_replica: dict[str, int]


class Ledger:
    """Replicas send what is new, so a dead one's requests stay counted and no sum ever falls."""

    def __init__(self) -> None:
        self._tally: Tally = {}
        self._replicas: dict[str, tuple[int, float]] = {}

    def add(self, replica: str, answered: int, news: Tally) -> None:
        self._replicas[replica] = answered, time.monotonic()
        for labels, row in news.items():
            old = self._tally.get(labels, [0] * len(row))
            self._tally[labels] = [a + b for a, b in zip(old, row, strict=True)]

    def totals(self) -> Totals:
        since = time.monotonic() - _GONE_SECONDS
        self._replicas = {name: last for name, last in self._replicas.items() if last[1] > since}
        return Totals(self._tally, {name: count for name, (count, _) in self._replicas.items()})
