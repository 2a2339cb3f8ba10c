import asyncio
from threading import Event, get_ident

import pytest
from fastapi import HTTPException

from posterity_service.api.workroom import BACKLOG_MILLISECONDS, THREADS, Workroom


def test_long_work_is_refused_until_the_backlog_clears_though_its_callers_have_left():
    async def scenario():
        room, release = Workroom(), Event()
        work = [room.do(release.wait, BACKLOG_MILLISECONDS) for _ in range(THREADS)]
        callers = [asyncio.create_task(one) for one in work]
        await asyncio.sleep(0.5)
        for caller in callers:
            caller.cancel()
        await asyncio.wait(callers)
        try:
            with pytest.raises(HTTPException, match=r"503.*120 seconds"):
                await room.do(get_ident, 100)
            assert await room.do(get_ident, 1) == get_ident()
        finally:
            release.set()
        while room._jobs:
            await asyncio.sleep(0.01)
        assert await room.do(get_ident, 100) != get_ident()

    asyncio.run(scenario())
