"""The one-line error for a missing `deep` extra."""

from collections.abc import Iterator
from contextlib import contextmanager

from handaxe.envs.core.names import UnknownName


@contextmanager
def needing_deep_extra(what: str) -> Iterator[None]:
    """Wrap imports that may reach torch or Stable-Baselines3."""
    try:
        yield
    except (ModuleNotFoundError, UnknownName) as error:
        missing = error.__cause__ if isinstance(error, UnknownName) else error
        package = str(missing.name).partition(".")[0] if isinstance(missing, ImportError) else ""
        if package not in ("torch", "stable_baselines3"):
            raise
        raise ModuleNotFoundError(
            f"{what} needs {package}: pip install 'handaxe[deep]'", name=package
        ) from None
