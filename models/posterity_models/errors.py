"""Errors whose message is meant for the user."""


class InputError(ValueError):
    """A spec, table or request cannot be used. The message names the cause and the remedy."""


class NotFoundError(InputError):
    """A model, version or series that was asked for does not exist."""


class DamagedModelError(Exception):
    """A stored model fails its checksum, or has a format that this release cannot read."""
