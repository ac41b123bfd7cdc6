"""A recording as hotfeed's reader sees it."""

import json

from support import TOOLS, run

DUMP = TOOLS / "dump_recording"


def read(source, *options):
    """The records, the summary and the warnings of a path, or of bytes sent through a pipe."""
    piped = isinstance(source, bytes)
    result = run(DUMP, "-" if piped else source, *options, input=source if piped else None, text=False)
    *records, info = map(json.loads, result.stdout.splitlines())
    return records, info, result.stderr.decode()


def pick(records, kind, *keys):
    return [tuple(entry[key] for key in keys) for entry in records if entry["kind"] == kind]
