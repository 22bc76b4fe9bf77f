"""`chainkit parser`: polysemy parsing."""

from chainkit.cli.parser.commands import app

__all__ = ["app"]
