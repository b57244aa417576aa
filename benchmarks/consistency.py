"""The error in B as n grows and p grows faster, where the posterior is known to be consistent."""

import numpy as np

from benchmarks.report import write_table
from benchmarks.study import fit_mbsp, replicate

REPLICATES = 5


def rows():
    for n in (25, 50, 100, 200, 400):
        p, q, active = round(n**1.4), 3, 5
        squares = replicate(fit_mbsp, (n, p, q, active), REPLICATES)["100 MSE of B"] / 100 * p * q
        yield {"n": n, "p": p, "Frobenius error of B": np.sqrt(squares).mean()}


if __name__ == "__main__":
    write_table("consistency", rows())
