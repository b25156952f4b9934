"""The evolving foraging world as a GIF, or one moment of it as a figure."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from PIL import Image

from handaxe.envs.core.checks import real, whole
from handaxe.envs.core.files import atomic_file
from handaxe.envs.foraging.config import LONGEST_RUN
from handaxe.envs.foraging.views.scene import GROUND, ForagingScene
from handaxe.experiments.evolution import Evolution

MOST_FRAMES = 2000  # Pillow holds them all until it writes, at 0.4 MB each


def write_gif(
    evolution: Evolution,
    path: Path,
    *,
    steps: int,
    every: int,
    fps: float = 10,
    progress: Callable[[int], object] | None = None,
) -> int:
    """Advance `steps` steps, or to extinction, with a frame `every` so many. Returns the frames."""
    steps, every = whole("steps", steps, 0, LONGEST_RUN), whole("every", every, 1)
    fps = real("fps", fps, 0.1, 50)
    if (count := -(-steps // every) + 1) > MOST_FRAMES:
        raise ValueError(
            f"steps={steps} with every={every} makes {count:,} frames, "
            f"past the limit of {MOST_FRAMES:,}: raise every"
        )
    first, *others = _frames(evolution, steps, every, progress)
    timing = {"duration": 1000 / fps, "loop": 0}
    with atomic_file(path) as file:
        first.save(file, "GIF", save_all=True, append_images=others, optimize=False, **timing)
    return 1 + len(others)


def _frames(
    evolution: Evolution, steps: int, every: int, progress: Callable[[int], object] | None
) -> Iterator[Image.Image]:
    world = evolution.world
    end = world.time + steps
    while True:
        picture = Image.fromarray(ForagingScene.of(world).picture())
        yield picture.quantize(method=Image.Quantize.FASTOCTREE)
        if world.time >= end or world.population == 0:
            return
        evolution.advance(min(every, end - world.time), progress)


def draw_scene(scene: ForagingScene) -> Figure:
    """What a frame shows, drawn for print."""
    figure = Figure(figsize=(8.5, 6), layout="constrained")
    rows: Any = [["map", histogram.title] for histogram in scene.histograms]
    panels = figure.subplot_mosaic(rows, width_ratios=[2.2, 1])
    types, size = scene.config.food_types, scene.config.size
    ground = GROUND[: 1 + types] / 255
    board = panels["map"]
    colours, edges = ListedColormap(ground), (0, size, size, 0)
    shown = scene.food_types()
    board.imshow(shown, colours, vmin=0, vmax=types, extent=edges, interpolation="none")
    across, down, kinds = scene.marks()
    for kind, (shape, colour, label) in enumerate(scene.kinds):
        marker, chosen = {"down": "v", "circle": "o", "up": "^"}[shape], kinds == kind
        style = {"color": np.array(colour) / 255, "edgecolor": "black", "linewidth": 0.25}
        board.scatter(across[chosen], down[chosen], 12, marker=marker, label=label, **style)
    board.set(title=scene.title(), xlabel="column", ylabel="row")
    board.grid(False)
    board.locator_params(integer=True, nbins=5)
    foods = [Patch(color=ground[1 + food], label=f"food of type {food}") for food in range(types)]
    keys = [*board.collections, *foods]
    figure.legend(handles=keys, loc="outside lower center", ncols=5, markerscale=2, fontsize=8.5)
    for histogram in scene.histograms:
        panels[histogram.title].stairs(
            *histogram.counts(), fill=True, color="0.35", label="foragers"
        )
        panels[histogram.title].set(
            xlabel=histogram.title, ylabel="foragers", xlim=(histogram.low, histogram.high)
        )
    return figure
