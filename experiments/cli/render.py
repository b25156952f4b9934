"""`handaxe render`"""

import tomllib
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from handaxe.experiments.cli._output import Overwrite, unused_name

_FRAMES = 100  # unless --every is given


def _assignments(metavar: str, text: str) -> Any:
    return Option(metavar=f"{metavar}=VALUE", help=f"{text} May be repeated.")


def render(
    out: Annotated[
        Path | None,
        Option(
            help="A .gif, or the last frame alone as .svg, .pdf or .png, with its numbers.",
            show_default="foraging.gif",
        ),
    ] = None,
    learner: Annotated[str, Option(help="A built-in name, or module:name.")] = "perceptron",
    steps: Annotated[int, Option(help="How long the world runs.")] = 2000,
    every: Annotated[
        int | None, Option(help="Steps between frames.", show_default="steps / 100")
    ] = None,
    fps: Annotated[float | None, Option(help="Frames a second.", show_default="10")] = None,
    seed: int = 1,
    world: Annotated[
        list[str] | None,
        _assignments(
            "FIELD", "Such as season_length=3000, parts.sex.assortment=1 or parts.mixing={}."
        ),
    ] = None,
    learner_setting: Annotated[
        list[str] | None, _assignments("NAME", "Such as epsilon=0.2.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a GIF of the evolving foraging world, or a figure of how it ends."""
    from handaxe.envs import ForagingConfig
    from handaxe.envs.core.checks import user_path
    from handaxe.envs.core.progress import progress_bar
    from handaxe.envs.foraging.config import LONGEST_RUN
    from handaxe.envs.foraging.views.scene import ForagingScene
    from handaxe.experiments.analysis import figures
    from handaxe.experiments.analysis.plots import styled
    from handaxe.experiments.animation import draw_scene, write_gif
    from handaxe.experiments.evolution import Evolution
    from handaxe.experiments.storage.modules import allow_imports_from_here

    target = user_path(out or unused_name("foraging.gif", overwrite))
    if (kind := target.suffix[1:].lower()) == "gif":
        figures.check_writable(target, overwrite=overwrite)
    elif kind not in figures.FORMATS:
        raise ValueError(f"--out must end in .gif, .svg, .pdf or .png, got {str(out)!r}")
    elif (every, fps) != (None, None):
        raise ValueError(f"--every and --fps are for a GIF, and {target} is one picture")
    else:
        figures.figure_target(target, overwrite=overwrite)
    allow_imports_from_here()
    evolution = Evolution(
        ForagingConfig().changed(_values("--world", world)),
        learner,
        seed=seed,
        record_every=LONGEST_RUN,
        learner_settings=_values("--learner-setting", learner_setting),
    )
    if kind == "gif":
        every = max(steps // _FRAMES, 1) if every is None else every
        with progress_bar("evolving", steps) as bar:
            timing: dict[str, Any] = {"every": every, "fps": 10 if fps is None else fps}
            made = f"{write_gif(evolution, target, steps=steps, progress=bar, **timing)} frames, to"
    else:
        evolution.advance(steps)
        with styled():
            figures.save_figure(draw_scene(ForagingScene.of(evolution.world)), target)
        made = f"with its numbers in {figures.numbers_path(target).name}, at"
    ending = "" if evolution.world.population else ", when the population died out"
    print(f"wrote {target}: {made} step {evolution.world.time}{ending}")


def _values(option: str, assignments: list[str] | None) -> dict[str, Any]:
    found = {}
    for assignment in assignments or ():
        name, equals, text = map(str.strip, assignment.partition("="))
        if not equals:
            raise ValueError(f"{option} needs FIELD=VALUE, got {assignment!r}")
        if name in found:
            raise ValueError(f"{option} gives {name} twice")
        found[name] = _value(text)
    return found


def _value(text: str) -> Any:
    """As in a study file, with a bare word as text, and True and None as in Python."""
    if text.lower() in (words := {"true": True, "false": False}):
        return words[text.lower()]
    if text == "None":  # "none" is a kind of crowding
        return None
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text
