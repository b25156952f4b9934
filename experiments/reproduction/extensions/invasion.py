"""Do rare learners invade non-learners, and the reverse?"""

from handaxe.envs.core.names import name_of
from handaxe.experiments.analysis.intervals import mean_of
from handaxe.experiments.analysis.plots import COLOURS, draw_band, log_axis, panels
from handaxe.experiments.reproduction.claims import above, below
from handaxe.experiments.reproduction.drawing import draw_points
from handaxe.experiments.reproduction.invasion import RARE, Meeting
from handaxe.experiments.reproduction.plan import GROUPS, Lab, Size, Specs, reproduction

_SEASONS = (2, 10, 25, 50, 250)
_RHYTHMS = {False: "fixed", True: "random"}


def _studies(size: Size) -> Specs:
    apart, together = size.length(2000, 100), size.length(1000, 100)
    spec = {
        "experiment": name_of(Meeting),
        "replicates": size.runs(12, 60),
        "apart": apart,
        "steps": apart + together,
    }
    return {"meetings": spec | {"sweep": {"season_length": _SEASONS, "random": list(_RHYTHMS)}}}


@reproduction(
    name="invasion",
    title="Do rare learners invade non-learners, and the reverse?",
    method="Non-learners and perceptron learners evolve apart for 2,000 steps, so that each is as "
    "well adapted as it can be. Then the two worlds swap 5% of their agents, and go on for 1,000 "
    "steps. Learning costs nothing here.",
    studies=_studies,
)
def invasion(lab: Lab) -> None:
    found = lab.by_settings("meetings", "history", "random", "season_length")
    figure, grid = panels(6, columns=3, width=11, height=3, sharey=True)
    for row, invader in zip((grid[:3], grid[3:]), reversed(GROUPS), strict=True):
        for panel, (random, rhythm) in zip(row, _RHYTHMS.items(), strict=False):
            gains, ends = {}, {}
            for season, colour in zip(_SEASONS, COLOURS, strict=False):
                runs = found[random, season]
                shares = [run.table[invader].to_numpy() for run in runs]
                gains[f"seasons of {season}"] = mean_of([share[-1] - share[0] for share in shares])
                ends[season] = mean_of([share[-1] for share in shares])
                if runs:
                    since = runs[0].table["step"] - runs[0].settings["apart"]
                    draw_band(panel, since, shares, colour, f"{season}")
            panel.set(title=f"Rare {GROUPS[invader]}, {rhythm} seasons", ylim=(-0.03, 1.03))
            panel.set_xlabel("steps since they came")
            shade = "0.55" if random else "k"
            draw_points(row[2], ends, shade, linestyle="-", marker="os"[random], label=rhythm)
            learns = invader == "perceptron"
            lab.judge(
                f"Under {rhythm} seasons of any length, rare {GROUPS[invader]} "
                + ("invade non-learners." if learns else "cannot invade learners."),
                "change in their share, which is 0 on average for a neutral kind",
                above(0) if learns else below(0),
                gains,
            )
        row[0].set_ylabel(f"share of {GROUPS[invader]}")
        row[2].axhline(RARE, color="0.4", linewidth=0.8)
        row[2].set(title="At the end", xlabel="season length")
        log_axis(row[2], "x")
    grid[3].legend(title="season length", ncols=2)
    grid[5].legend(title="seasons")

    caption = "Means over the runs, with 95% intervals. A random season has that length on average."
    lab.show(figure, caption)
