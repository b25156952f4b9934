"""Run every reproduction at full size, and rewrite the verdicts in docs/results.md.

Give it a folder for the runs. It resumes what `handaxe reproduce all --full` has left there.
"""

import argparse

from results_page import markdown, rewrite

from handaxe.experiments import reproduce
from handaxe.experiments.analysis.intervals import interval_text
from handaxe.experiments.reproduction.catalogue import REPRODUCTIONS


def evidence(claim):
    if claim.verdict == "not testable":
        return [claim.measure, "", ""]
    case = f" ({claim.case})" if claim.case else ""
    return [
        claim.measure + case,
        interval_text(claim.value, claim.low, claim.high),
        claim.criterion,
    ]


def section(name, claims):
    rows = []
    for claim in claims.itertuples():
        verdict = claim.verdict if claim.verdict == "holds" else f"**{claim.verdict}**"
        cells = [claim.claim, claim.source, verdict, *evidence(claim)]
        rows.append([cell.replace("|", r"\|") for cell in cells])
    reproduction = REPRODUCTIONS[name]
    heading = f"### `{name}`: {reproduction.title}\n\n"
    credit = f"{reproduction.paper}.\n\n" if reproduction.paper else ""
    header = ["claim", "source", "verdict", "measure", "found", "criterion"]
    return heading + credit + markdown(header, rows)


def write(verdicts):
    tally = "".join(f"- {line}\n" for line in verdicts.tally())
    sections = [section(*group) for group in verdicts.groupby("name", sort=False)]
    rewrite({"verdicts": "\n".join([tally, *sections])})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    write(reproduce("all", parser.parse_args().folder, full=True))
