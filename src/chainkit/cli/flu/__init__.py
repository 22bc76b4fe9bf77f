"""`chainkit flu`: figurative language understanding."""

from chainkit.cli.flu.commands import app

__all__ = ["app"]
