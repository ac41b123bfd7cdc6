"""A plain decoder of protocol buffers, for pprof files."""

from collections import defaultdict


def varints(data):
    number = shift = 0
    for byte in data:
        number, shift = number | (byte & 127) << shift, shift + 7
        if byte < 128:
            yield number
            number = shift = 0


def fields(message):
    """Field number to its values."""
    found, stream = defaultdict(list), iter(message)
    for key in varints(stream):
        value = next(varints(stream))
        found[key >> 3].append(bytes(next(stream) for _ in range(value)) if key & 7 == 2 else value)
    return found
