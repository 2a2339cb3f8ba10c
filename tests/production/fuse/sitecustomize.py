"""On the PYTHONPATH of a service, this kills it just before a chosen write to MLflow's database.

The file `fuse`, in the service's working folder, holds "process" or "service", and a pattern.
"""

import os
import re
import signal
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Engine, event

FUSE = Path("fuse")


@event.listens_for(Engine, "before_cursor_execute")
def blow(connection, cursor, statement, *_):
    with suppress(FileNotFoundError):
        victim, _, pattern = FUSE.read_text().partition(" ")
        if pattern and re.match(pattern, statement):
            FUSE.unlink()
            if victim == "service":
                import psutil

                for other in psutil.process_iter(["cwd"]):
                    if other.info["cwd"] == str(Path.cwd()) and other.pid != os.getpid():
                        with suppress(psutil.NoSuchProcess):
                            other.kill()
            os.kill(os.getpid(), signal.SIGKILL)
