#!/usr/bin/env python3
"""Checks that each code folder includes only the folders below it. Takes the project's root, by default this one."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

MAY_INCLUDE: dict[str, set[str]] = {
    "base": set(),
    "binary": {"base"},
    "collect": {"base", "binary"},
    "lbr": {"base", "collect"},
    "convert": {"base", "binary", "lbr"},
    "emit": {"base", "binary", "lbr", "convert"},
    "fleet": {"base", "binary", "collect", "lbr", "convert", "emit"},
    "cli": {"base", "binary", "collect", "lbr", "convert", "emit", "fleet"},
}
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def folder_of(header: str, source: Path, root: Path) -> str | None:
    """The project's folder that an included header lies in, or None for a system header."""
    for directory in (source.parent, root):
        if (directory / header).is_file():
            return Path(os.path.relpath(directory / header, root)).parts[0]
    return None


def violations(root: Path) -> Iterator[str]:
    for folder, allowed in MAY_INCLUDE.items():
        for source in sorted((root / folder).rglob("*.[ch]")):
            for number, line in enumerate(source.read_text().splitlines(), 1):
                match = INCLUDE.match(line)
                included = folder_of(match[1], source, root) if match else None
                if included and included != folder and included not in allowed:
                    yield f"{source.relative_to(root)}:{number}: {folder}/ may not include {included}/"


def main() -> int:
    found = list(violations(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1]))
    for violation in found:
        print(violation, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
