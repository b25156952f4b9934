"""The one-line error for a missing `deep` extra."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needing_deep_extra(what: str) -> Iterator[None]:
    """Wrap imports that may reach torch or Stable-Baselines3."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = str(error.name).partition(".")[0]
        if package not in ("torch", "stable_baselines3"):
            raise
        raise ModuleNotFoundError(
            f"{what} needs {package}: pip install 'handaxe[deep]'", name=package
        ) from None
