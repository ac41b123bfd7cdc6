"""Plain-text tables."""


def show(title, rows):
    """The first column is aligned left, and the others right."""
    widths = [max(len(cell) for cell in column) for column in zip(*rows)]
    print(f"\n{title}")
    for first, *others in rows:
        print("  ".join(["", first.ljust(widths[0]), *map(str.rjust, others, widths[1:])]).rstrip(), flush=True)
