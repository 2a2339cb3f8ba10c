"""The home folder: the lock on it, the token, and where the running service can be found."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

from filelock import FileLock, Timeout

from posterity_models.value import Value


class Address(Value):
    url: str
    # Made anew at each start. Whoever can read it owns the service's files anyway, so it lets
    # a spec name any of them. A service on a cluster, which has other files, makes none.
    owner_key: str | None


class Home:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder = folder
        self.token_file = folder / "token"
        self._address_file = folder / "service.json"
        self._lock = FileLock(folder / "home.lock")

    @contextmanager
    def occupy(self, patience: float) -> Iterator[None]:
        """Be the one process that runs refits here, or raise filelock.Timeout."""
        with self._lock.acquire(timeout=patience):
            self._address_file.unlink(missing_ok=True)
            try:
                yield
            finally:
                self._address_file.unlink(missing_ok=True)

    def announce(self, address: Address) -> None:
        _write_private(self._address_file, address.model_dump_json())

    def service(self) -> Address | None:
        """The running service. One that was killed leaves its address behind, but not its lock."""
        try:
            address = Address.model_validate_json(self._address_file.read_bytes())
            with self._lock.acquire(blocking=False):
                return None
        except FileNotFoundError:
            return None
        except Timeout:
            return address

    def token(self) -> str:
        if not self.token_file.exists():
            _write_private(self.token_file, secrets.token_urlsafe(32))
        return self.token_file.read_text().strip()


def _write_private(path: Path, text: str) -> None:
    """Write a file whole or not at all, readable by its owner only."""
    with NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
        draft.write(text)
    Path(draft.name).replace(path)
