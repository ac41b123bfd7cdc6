"""Confidence intervals for figures that are computed from repeated rounds."""

import math
import statistics
from typing import NamedTuple

# Student's t at 97.5%, by degrees of freedom. Between entries, the larger value is used.
STUDENT_T = {1: 12.71, 2: 4.30, 3: 3.18, 4: 2.78, 5: 2.57, 6: 2.45, 7: 2.36, 8: 2.31, 9: 2.26, 10: 2.23, 12: 2.18,
             14: 2.14, 19: 2.09, 29: 2.05, 60: 2.00}


class Estimate(NamedTuple):
    value: float
    margin: float  # half of the 95% confidence interval


def estimate(rounds, figure):
    """figure(rounds), with a jackknife interval. Leaving out whole rounds keeps each run with its partners."""
    count = len(rounds)
    partial = [figure(rounds[:left_out] + rounds[left_out + 1:]) for left_out in range(count)]
    mean = statistics.fmean(partial)
    error = math.sqrt((count - 1) / count * sum((value - mean) ** 2 for value in partial))
    return Estimate(figure(rounds), error * STUDENT_T[max(freedom for freedom in STUDENT_T if freedom < count)])


def round_count(text):
    """An argparse type: an interval takes at least two rounds."""
    if int(text) < 2:
        raise ValueError(text)
    return int(text)
