"""Reference cases of the artifact world, and the statistical checks that its tests share."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

# The mean and variance of the stationary distance, computed apart from this package. The cases
# include Figs. 6, 7 and 9 of Lehmann & Wakano (2013).
CASES = json.loads(Path(__file__).with_name("artifact_cases.json").read_text())
every_case = pytest.mark.parametrize(
    "case", CASES, ids=[f"{number}-{case['process']}" for number, case in enumerate(CASES, 1)]
)

# For one check. There are some 300, so right code would fail under one seed in 300.
FALSE_ALARM = 1e-5


def follows(sample, cdf):
    return stats.kstest(sample, cdf).pvalue > FALSE_ALARM


def same_law(first, second):
    return stats.ks_2samp(first, second, method="asymp").pvalue > FALSE_ALARM


def has_mean(sample, mean):
    return stats.ttest_1samp(np.asarray(sample, dtype=float), mean).pvalue > FALSE_ALARM


def has_chance(events, chance):
    return stats.binomtest(int(np.sum(events)), np.size(events), chance).pvalue > FALSE_ALARM


def bowl(artifact):
    """The quadratic payoff, as a user would write it."""
    return -float(artifact @ artifact)
