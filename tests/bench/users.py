"""Running commands as an ordinary user, whoever runs the benchmark."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

NOBODY = 65534
IS_ROOT = os.geteuid() == 0
AS_ORDINARY_USER = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"] if IS_ROOT else []


@contextmanager
def ordinary_folder():
    """A temporary folder of that user's. Its path is short enough for a Unix socket."""
    with tempfile.TemporaryDirectory(prefix="hotfeed-bench-") as folder:
        if IS_ROOT:
            os.chown(folder, NOBODY, NOBODY)
        yield Path(folder)
