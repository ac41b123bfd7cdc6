"""Spends the given seconds in leaf(), always below outer() and middle()."""

import sys
import time


def leaf(count):
    return sum(len(str(number)) for number in range(count))


def middle(count):
    return leaf(count) + leaf(count + 1)


def outer(seconds):
    while time.process_time() < seconds:
        middle(300)


outer(float(sys.argv[1]))
