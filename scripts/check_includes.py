#!/usr/bin/env python3
"""Checks that each code folder includes only those before it. Takes the project's root, by default this one."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Where a folder stands before its sub-folders, they build on its headers. Its .c files may still call on them.
ORDER = """
    base
    binary binary/dwarf binary/code binary/names binary/unwind
    collect collect/space collect/perf_data collect/perf_script collect/events collect/live collect/live/command collect/live/usage
    collect/stacks collect/lookahead collect/lookahead/instructions collect/lookahead/tracer collect/session
    counts counts/file counts/scale
    lbr lbr/phases
    profile profile/edits
    convert/flow convert/select convert/estimate convert/linker convert/gcc convert/llvm convert/context convert/layout convert
    views/stacks views/report views/annotate views/diff views/page
    emit/text emit/profile emit/post_link emit/stacks emit/annotate emit/overview emit/page emit
    toolchain toolchain/check toolchain/flags
    load toolchain/optimize
    verify/workload verify
    fleet/store fleet/store/s3 fleet/upkeep fleet/pull fleet/agent
    cli/frame cli/shared cli/drop_in cli/commands cli cli/generate
""".split()
MOST_FILES = 44
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def folder_of(header: str, source: Path, root: Path) -> str | None:
    """The project's folder that an included header lies in, or None for a system header."""
    for directory in (source.parent, root):
        if (directory / header).is_file():
            return os.path.dirname(os.path.relpath(directory / header, root))
    return None


def wrong_includes(source: Path, root: Path) -> Iterator[str]:
    folder = str(source.parent.relative_to(root))
    allowed = ORDER[: ORDER.index(folder) + 1]
    if source.suffix == ".c":
        allowed += [other for other in ORDER if os.path.dirname(other) == folder]
    for number, line in enumerate(source.read_text().splitlines(), 1):
        match = INCLUDE.match(line)
        included = folder_of(match[1], source, root) if match else None
        if included and included not in allowed:
            yield f"{source.relative_to(root)}:{number}: {folder}/ may not include {included}/"


def violations(root: Path) -> Iterator[str]:
    tops = sorted({folder.split("/")[0] for folder in ORDER})
    for folder in sorted({source.parent for top in tops for source in (root / top).rglob("*.[ch]")}):
        name, sources = str(folder.relative_to(root)), sorted(folder.glob("*.[ch]"))
        if name not in ORDER:
            yield f"{name}/ has no place in {Path(__file__).name}"
            continue
        if len(sources) > MOST_FILES:
            yield f"{name}/ has {len(sources)} files: split it by job"
        for source in sources:
            yield from wrong_includes(source, root)


def main() -> int:
    found = list(violations(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1]))
    for violation in found:
        print(violation, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
