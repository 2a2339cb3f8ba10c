"""How a fleet's work is shared out."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

type Spread = Callable[[Callable[[Any], Any], Sequence[Any]], Iterator[Any]]
"""Like `map`, with results in order. The function and the chunks can be pickled."""


def over_threads(work: Callable[[Any], Any], chunks: Sequence[Any]) -> Iterator[Any]:
    """In this process. The kernels release the interpreter's lock."""
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 4))
    try:
        yield from pool.map(work, chunks)
    finally:
        pool.shutdown(cancel_futures=True)


def each_alone(work: Callable[[Any], Any], chunk: Sequence[Any]) -> list[Any]:
    """An item's numerical failure becomes its result, as text, and holds back no other."""
    results = []
    for item in chunk:
        try:
            results.append(work(item))
        except (ArithmeticError, ValueError, RuntimeError) as error:
            results.append(f"{type(error).__name__}: {error}")
    return results
