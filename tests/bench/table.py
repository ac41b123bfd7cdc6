"""Plain-text tables."""

import statistics


def show(title, rows):
    """The first column is aligned left, and the others right."""
    widths = [max(len(cell) for cell in column) for column in zip(*rows)]
    print(f"\n{title}")
    for first, *others in rows:
        print("  ".join(["", first.ljust(widths[0]), *map(str.rjust, others, widths[1:])]).rstrip(), flush=True)


def speedups(theirs, ours, field):
    """The ratio of each round's two timings."""
    return [getattr(their, field) / getattr(our, field) for their, our in zip(theirs, ours)]


def spread(values):
    return f"{statistics.median(values):.1f} ({min(values):.1f} to {max(values):.1f})"


SPEED_HEADINGS = ["wall s", "CPU s", "times as fast", "by CPU time"]


def speed_cells(theirs, ours):
    """Median times of `ours`, and the paired ratios."""
    fields = ("wall", "cpu")
    return [*(f"{statistics.median(getattr(timing, field) for timing in ours):.3f}" for field in fields),
            *(spread(speedups(theirs, ours, field)) for field in fields)]
