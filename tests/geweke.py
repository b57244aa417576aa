"""The joint-distribution test of Geweke (2004), in a form with independent replicates.

Draw parameters and data from the model, then alternate the move under test with fresh data.
An exact move leaves the joint law as it was, so each statistic has the same mean before and
after. The replicates are independent, so the standard errors hold however slowly a move mixes.
"""

import numpy as np
from scipy import stats

FALSE_ALARM = 1e-5


def drift(before, after):
    """The largest z-score of after - before, over its threshold: above 1, the test fails.

    Both are (replicates, statistics). Pooled ranks tame heavy tails, and their squares show a
    change of spread.
    """
    before, after = np.asarray(before), np.asarray(after)
    assert np.isfinite(before).all() and np.isfinite(after).all()
    ranks = stats.rankdata(np.concatenate([before, after]), axis=0) / (2 * len(before)) - 0.5
    first, second = np.split(np.hstack([ranks, ranks**2]), 2)
    change = second - first
    change = change[:, change.std(axis=0) > 0]
    assert change.size, "the move changed nothing"
    z = change.mean(axis=0) / change.std(axis=0) * np.sqrt(len(change))
    return np.abs(z).max() / stats.norm.isf(FALSE_ALARM / (2 * len(z)))
