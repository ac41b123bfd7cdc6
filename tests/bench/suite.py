"""The benchmark programs. To add one, write a driver in programs/ and an input generator, and list them here."""

import random
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

import builds
import images
import inputs
import syntax
from shell import ROOT, SOURCES, cached
from turns import cpu_seconds

TRAINING, MEASURING = "training", "measuring"


@dataclass(frozen=True)
class Program:
    driver: str  # NAME.c or NAME.cpp; NAME_main.c where the library has a file of that name
    kind: str
    generate: Callable
    held_out: bool = False  # only for checking results: never tune hotfeed on it
    library: tuple = ()  # source files beside the driver; headers in their folders are found

    @property
    def name(self):
        return Path(self.driver).stem.removesuffix("_main")

    def build(self, compiler, flags, also_reads=()):
        library = [Path(source) for source in self.library]
        return builds.build(self.name, [SOURCES / self.driver, *library], compiler, ["-O2", "-DNDEBUG", *flags],
                            [source.parent for source in library], also_reads)

    def files(self, purpose):
        """The input for TRAINING or for MEASURING."""
        recipe = [purpose, Path(self.generate.__code__.co_filename), Path(inputs.__file__),
                  *sorted(SOURCES.glob(f"{self.name}.js"))]
        folder = cached(f"{self.name}-{purpose}", recipe,
                        lambda folder: self.generate(random.Random(f"{self.name} {purpose}"), folder))
        return sorted(folder.iterdir())

    def arguments(self, binary, purpose, seconds):
        """The arguments that keep this binary busy for about so long."""
        files, repeats = self.files(purpose), 1
        while (taken := cpu_seconds(binary, repeats, *files)) < 0.1:
            repeats *= 3
        taken = min(taken, cpu_seconds(binary, repeats, *files))
        return [max(1, round(seconds * repeats / taken)), *files]


PROGRAMS = [
    Program("duktape_main.c", "JavaScript interpreter", inputs.script, library=("/usr/share/duktape/duktape.c",)),
    Program("json.cpp", "parser and printer", inputs.documents),
    Program("image.c", "PNG and JPEG decoder", images.pictures),
    Program("eigen.cpp", "floating-point linear algebra", inputs.mesh),
    Program("regex.cpp", "regular expressions", inputs.server_log),
    Program("truetype.c", "font rasterizer", inputs.typeset_lines),
    Program("graph.cpp", "graph algorithms", inputs.road_map),
    Program("nanoflann.cpp", "nearest-neighbour search", inputs.point_cloud),
    Program("fmt.cpp", "text formatting", inputs.messages),
    Program("c_lexer.c", "C lexer", syntax.c_sources, held_out=True),
    Program("toml.cpp", "TOML parser", syntax.settings, held_out=True),
    Program("xml.cpp", "XML parser", syntax.exports, held_out=True),
    Program("sql.cpp", "SQL parser", syntax.queries, held_out=True),
]
TWO_PHASES = Program("two_phases.c", "short process", inputs.prose)


def add_options(parser):
    parser.add_argument("--only", action="append", choices=[program.name for program in PROGRAMS], metavar="PROGRAM",
                        help="run this program; may be repeated: %(choices)s")
    parser.add_argument("--held-out", action="store_true", help="also run the programs that are kept out of tuning")
    parser.add_argument("--compiler", default="clang-19", help="a clang or gcc for C (default: %(default)s)")
    parser.add_argument("--hotfeed", type=lambda path: Path(path).resolve(), default=ROOT / "build/hotfeed")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results there")


def chosen(options):
    if options.only:
        return [program for program in PROGRAMS if program.name in options.only]
    return [program for program in PROGRAMS if options.held_out or not program.held_out]
