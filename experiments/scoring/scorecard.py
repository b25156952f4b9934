"""A scorecard, and its folder: scorecard.json, and the figure scorecard.png."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any

import pandas as pd

from handaxe.envs.core.checks import user_path
from handaxe.envs.core.files import Format, write_atomically
from handaxe.experiments.scoring.migrations import from_version_1, from_version_2
from handaxe.experiments.scoring.wording import SCALES, number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SCORECARD, FIGURE = "scorecard.json", "scorecard.png"
COLUMNS = {
    "task": "str",
    "score": "float64",  # NaN if there is an error
    "low": "float64",  # the 95% interval
    "high": "float64",
    "ceiling": "float64",  # no agent's expected score is higher; NaN if no bound is known
    "episodes": "int64",
    "steps": "int64",  # the budget of one episode
    "version": "int64",  # of the task
    "agent": "str",
    "privileged": "bool",  # it knew more than the task shows, or was trained beforehand
    "seed": "int64",
    "error": "str",  # empty unless the agent failed, or the score is impossible
    "scale": "str",  # one of `SCALES`
    "floor": "float64",  # the score to beat: a blind or random policy's, or the resident's
}


FORMAT = Format("scorecard", from_version_1, from_version_2)
_LUCK = 0.01  # the share of a ceiling by which an interval may miss it
_IMPOSSIBLE = (
    "its score is withheld, since the whole interval lies above the ceiling of {}. "
    "Unless the episodes are too few, the task gives something away or its bound is wrong"
)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Scorecard:
    """One agent's scores, with all that is needed to repeat them or to `compare` them."""

    scores: pd.DataFrame  # one row for each task, with the `COLUMNS`
    agent: str
    settings: dict[str, Any]  # seed, privilege, and each task's definition under "tasks"
    failures: list[dict[str, Any]]  # task, episode, step, message and traceback
    provenance: dict[str, Any]  # created, python, platform, packages and code
    measurements: dict[str, list[float]]  # by task: the one number that each episode gave

    @property
    def errors(self) -> list[str]:
        """Why some tasks have no score."""
        return [error for error in self.scores["error"] if error]

    def __repr__(self) -> str:
        rows: Any = self.scores.itertuples()
        shown = [f"{row.task} {'failed' if row.error else number(row.score)}" for row in rows]
        more = [f"and {len(shown) - 4} more"] * (len(shown) > 4)
        return f"<Scorecard of {self.agent}: {', '.join(shown[:4] + more)}>"

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each score with its interval, floor and ceiling, and return the axes.

        Tasks on other scales get further panels, in the place of `ax`, which is the first.
        """
        from handaxe.experiments.scoring.figure import plot_scores

        return plot_scores(self.scores, ax)


def score_table(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """All scores pass through here, whether they are new or stored."""
    table = pd.DataFrame(map(_under_the_ceiling, rows), columns=list(COLUMNS), dtype=object)
    table["floor"] = [min(SCALES[scale].marks, default=math.nan) for scale in table["scale"]]
    return table.astype(COLUMNS)


def _under_the_ceiling(row: dict[str, Any]) -> dict[str, Any]:
    """Withhold a score that cannot have been earned.

    The interval of an agent that reaches the ceiling lies just above it once in forty times. Its
    expected score is no higher, so such an interval is extended down to the ceiling.
    """
    low, ceiling = row.get("low"), row.get("ceiling")
    if low is None or ceiling is None or not low > ceiling:
        return row
    margin = row["score"] - low
    if low - ceiling <= min(margin, _LUCK * abs(ceiling)) or math.isclose(low, ceiling):
        return row | {"low": ceiling}
    error = f"{row['task']}: {_IMPOSSIBLE.format(number(ceiling))}"
    return row | {"score": None, "low": None, "high": None, "error": error}


def read_scorecard(folder: str | os.PathLike[str]) -> Scorecard:
    """Open what `handaxe score --out` wrote: the folder, or the scorecard.json in it."""
    path = user_path(folder)
    path = path if path.is_file() else path / SCORECARD
    stored = FORMAT.read(path)
    return Scorecard(
        scores=score_table(stored["scores"]),
        agent=stored["agent"],
        settings=stored["settings"],
        failures=stored["failures"],
        provenance=stored["provenance"],
        measurements=stored["measurements"],
    )


def as_json(card: Scorecard) -> bytes:
    """Strict JSON, in which a missing score is null."""
    rows = [
        {name: None if _missing(value) else value for name, value in row.items()}
        for row in card.scores.to_dict("records")
    ]
    return FORMAT.seal(vars(card) | {"scores": rows})


def prepare_folder(folder: str | os.PathLike[str], overwrite: bool) -> Path:
    """Refuse a folder that cannot take a scorecard. Call this before the work, too."""
    folder = user_path(folder)
    for name in (SCORECARD, FIGURE):
        if (folder / name).exists() and not overwrite:
            raise FileExistsError(
                f"{folder / name} exists already: choose another folder, or replace it with "
                "--overwrite (overwrite=True in Python)"
            )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise OSError(error.errno, f"cannot write in {folder}: {error.strerror}") from error
    return folder


def write_scorecard(
    card: Scorecard, folder: str | os.PathLike[str], *, overwrite: bool = False
) -> None:
    """Store a scorecard, and then draw it."""
    folder = prepare_folder(folder, overwrite)
    (folder / FIGURE).unlink(missing_ok=True)  # so that it never stands beside other scores
    write_atomically(folder / SCORECARD, as_json(card))

    from handaxe.experiments.analysis.figures import as_png
    from handaxe.experiments.scoring.figure import draw_scores

    write_atomically(folder / FIGURE, as_png(draw_scores(card.scores)))


def _missing(value: object) -> bool:
    return isinstance(value, float) and math.isnan(value)
