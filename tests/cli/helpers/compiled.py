"""Programs of tests/programs, compiled once for both passes of `make test`, which names an empty folder for them."""

import hashlib
import os
import re
import shutil
import tempfile
from pathlib import Path

from support import PROGRAMS, TOOLS, run

# Flags that name no other input and make no other output.
SELF_CONTAINED = re.compile(
    r"-O\w|-g(\d|dwarf-\d|line-tables-only)?|-D\w+(=\w+)?|-std=[\w+]+|-(no-)?pie|-fPI[CE]|-static|-shared|-pthread|-lm"
    r"|-f(no-)?(omit-frame-pointer|inline|optimize-sibling-calls)|-f[a-z-]+-for-profiling|-funique-internal-linkage-names"
    r"|-fuse-ld=\w+|-Wl,--build-id(=\w+)?|-Wl,-z,\w+"
)


def compile_program(output, compiler, *words):
    folder = os.environ.get("HOTFEED_COMPILED")
    if not folder or not all(SELF_CONTAINED.fullmatch(str(word)) or PROGRAMS in Path(str(word)).parents for word in words):
        run(compiler, *words, "-o", output)
        return
    # Debug info holds the working directory, which matters only to a test that has chosen one.
    chosen = None if Path.cwd() == TOOLS.resolve() else Path.cwd()
    kept = Path(folder, hashlib.sha256(repr((shutil.which(compiler), words, chosen)).encode()).hexdigest())
    if kept.exists():
        Path(output).unlink(missing_ok=True)  # a new inode, as from a linker
        shutil.copy(kept, output)
        return
    run(compiler, *words, "-o", output)
    with tempfile.TemporaryDirectory(dir=folder) as unfinished:
        os.rename(shutil.copy(output, unfinished), kept)
