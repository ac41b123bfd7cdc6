"""The last release of hotfeed, which the benchmarks measure beside this one."""

from pathlib import Path

import builds
from shell import ROOT, cached, note, run, scratch

COMMIT = "83ae8ad"


def add_option(parser):
    parser.add_argument("--released", type=lambda path: Path(path).resolve(), metavar="HOTFEED",
                        help=f"a build of commit {COMMIT} (default: build it from git's history)")


def hotfeed(options):
    def make(folder):
        note(f"building hotfeed {COMMIT}")
        with scratch() as tree:
            run("tar", "-x", "-C", tree, input=run("git", "-C", ROOT, "archive", COMMIT, text=False).stdout, text=False)
            run("cmake", "-S", ".", "-B", "build", cwd=tree)
            run("cmake", "--build", "build", "-j", builds.WORKERS, "--target", "hotfeed", cwd=tree)
            Path(tree, "build/hotfeed").rename(folder / "hotfeed")

    return options.released or cached("hotfeed", [COMMIT], make) / "hotfeed"
