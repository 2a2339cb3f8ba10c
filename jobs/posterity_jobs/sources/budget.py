"""The size and the time that the reading of one source may take."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from threading import Thread
from typing import Self

from pydantic import ByteSize

from posterity_models import InputError

CHUNK_BYTES = 8 * 2**20


class Budget:
    def __init__(self, max_bytes: int, seconds: float) -> None:
        self._max_bytes, self._spent = max_bytes, 0
        self.seconds, self._deadline = seconds, time.monotonic() + seconds

    def run(self, read: Callable[[Self], bytes]) -> bytes:
        """The caller waits no longer than the timeout, even for a driver or a disk that hangs."""
        result: Future[bytes] = Future()

        def work() -> None:
            try:
                result.set_result(read(self))
            except Exception as error:
                result.set_exception(error)

        Thread(target=work, daemon=True).start()
        if not wait([result], self.seconds).done or (result.exception() and self.expired()):
            raise self._late()
        return result.result()

    def expired(self) -> bool:
        return time.monotonic() >= self._deadline

    def spend(self, size: int) -> None:
        self._spent += size
        if self._spent > self._max_bytes:
            raise InputError(
                f"it is larger than {ByteSize(self._max_bytes).human_readable()}. Leave out rows "
                "or columns, or ask the operator to raise POSTERITY_SOURCE_SIZE."
            )
        if self.expired():
            raise self._late()

    def join(self, chunks: Iterable[bytes]) -> bytes:
        kept = []
        for chunk in chunks:
            self.spend(len(chunk))
            kept.append(chunk)
        return b"".join(kept)

    def _late(self) -> InputError:
        return InputError(
            f"it was not read within {self.seconds:g} seconds. Check that it answers, or ask the "
            "operator to raise POSTERITY_SOURCE_TIMEOUT."
        )
