"""`handaxe demo`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from handaxe.experiments.cli._output import Overwrite, unused_name

_GROUPS = {"Non-learners": "reactive", "Learners": "perceptron"}


def demo(
    out: Annotated[
        Path | None,
        Option(help="The picture to write: .png, .svg or .pdf.", show_default="handaxe-demo.png"),
    ] = None,
    replicates: Annotated[int, Option(min=2, max=1000, help="Runs of each kind.")] = 8,
    steps: Annotated[int, Option(min=20, max=10**6, help="Steps in a run.")] = 3000,
    seed: Annotated[int, Option(min=0)] = 1,
    overwrite: Overwrite = False,
) -> None:
    """Watch non-learners evolve into specialists, and learners into generalists."""
    import numpy as np
    import pandas as pd
    from rich.console import Console
    from rich.table import Table

    from handaxe.envs.core.progress import progress_bar
    from handaxe.experiments.analysis.figures import figure_target, numbers_path, save_figure
    from handaxe.experiments.evolution import Run, evolve
    from handaxe.experiments.veering import (
        GENERALISTS,
        draw_pooled_aptitudes,
        pooled_aptitudes,
        summarise,
    )

    target = figure_target(out or unused_name("handaxe-demo.png", overwrite), overwrite=overwrite)
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(f"Evolving {2 * replicates} populations. The first time, this compiles.")
    groups: dict[str, list[Run]] = {name: [] for name in _GROUPS}
    with progress_bar("runs", 2 * replicates) as bar:
        for replicate in np.random.SeedSequence(seed).spawn(replicates):
            for name, learner in _GROUPS.items():
                run = evolve(learner=learner, steps=steps, seed=replicate, record_every=steps)
                groups[name].append(run)
                bar(1)
    shares = pooled_aptitudes(groups)
    rows = pd.concat(shares, names=["group", "step"]).reset_index()
    save_figure(draw_pooled_aptitudes(shares), target, rows, overwrite=overwrite)

    summary = summarise(groups)
    table = Table("", *summary.columns, title=f"The last fifth of {steps:,} steps, ± 95% interval")
    for row in summary.itertuples():
        table.add_row(*row)
    console.print(table)
    low, high = GENERALISTS
    console.print(f"Specialization is mean |aptitude - 0.5|. Generalists have {low} to {high}.")
    numbers = numbers_path(target).name
    console.print(f"The picture is in {target}, and its numbers in {numbers}", soft_wrap=True)
