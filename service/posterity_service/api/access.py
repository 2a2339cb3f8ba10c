"""Who may read, and who may change things."""

import secrets
from dataclasses import dataclass
from enum import IntEnum
from typing import Annotated, Any, Self

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import SecretStr

from posterity_service.network import is_loopback


class Right(IntEnum):
    NONE = 0
    READ = 1
    WRITE = 2
    OWN = 3  # Also names any file of the service as a source.


@dataclass(frozen=True)
class Access:
    tokens: dict[Right, SecretStr | None]
    on_loopback: bool

    @classmethod
    def of(
        cls, write: SecretStr, read: SecretStr | None, own: str | None, on_loopback: bool
    ) -> Self:
        owner = SecretStr(own) if own else None
        return cls({Right.READ: read, Right.WRITE: write, Right.OWN: owner}, on_loopback)

    def right(self, request: Request, bearer: str) -> Right:
        rights = [
            right
            for right, token in self.tokens.items()
            if token and secrets.compare_digest(token.get_secret_value().encode(), bearer.encode())
        ]
        return max(rights, default=Right.READ if self._is_local(request) else Right.NONE)

    def _is_local(self, request: Request) -> bool:
        """The Host header counts too, because a web page can point its own name at loopback."""
        client = request.client
        return (
            self.on_loopback
            and (client is not None and is_loopback(client.host))
            and is_loopback(request.url.hostname)
        )


_bearer = HTTPBearer(auto_error=False, description="POSTERITY_TOKEN, or POSTERITY_READ_TOKEN.")


def _requiring(needed: Right, remedy: str) -> Any:
    async def check(
        request: Request, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
    ) -> Right:
        access: Access = request.app.state.access
        right = access.right(request, bearer.credentials if bearer else "")
        if right < needed:
            detail = f"This needs the header `Authorization: Bearer TOKEN`, with {remedy}."
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
        return right

    return Depends(check)


READS = _requiring(Right.READ, "the service's POSTERITY_TOKEN or POSTERITY_READ_TOKEN")
WRITES = _requiring(
    Right.WRITE, "the service's POSTERITY_TOKEN or, if it has none, the file `token` in its home"
)
