"""Import these from `handaxe.envs.core.progress`."""

from handaxe.envs.core.progress import ProgressBar, notice, progress_bar

__all__ = ["ProgressBar", "notice", "progress_bar"]
