"""The ways to build an application in whole.py. Each is a function of a Job, and returns a Build."""

import shlex
import shutil
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import builds
import debian
from exercises import TRAINING, Exercise, Subject, Words
from shell import CACHE, cached, note, run, scratch
from users import ordinary_folder
from ways import BASELINE, BOLT_OPTIONS, DEFAULT, MARK, Build, hotfeed_flags
from workshop import Workshop

TUNED, MARK_AND_BOLT, OPTIMIZED, AGENT = "instrumented-tuned", "instrumented-bolt", "optimize", "agent"
RELOCATIONS = "-Wl,--emit-relocs"  # never loaded, and BOLT needs them
RECORDING, SAMPLE_FLAGS = "perf.data", ("-g", "-fdebug-info-for-profiling", "-fprofile-sample-use=")


def shell_line(words: Words) -> str:
    return shlex.join(map(str, words))


def load_option(exercise: Exercise) -> Words:
    return ["--load", shell_line(exercise.load)] if exercise.load else []


def new_folder(name: str) -> Path:
    """For what differs from run to run, such as a recording."""
    CACHE.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=CACHE, prefix=f"{name}-")).resolve()
    folder.chmod(0o755)
    return folder


@dataclass
class Job:
    shop: Workshop
    subject: Subject

    @property
    def options(self) -> Namespace:
        return self.shop.options

    def built(self, way: str, earlier: Build | None = None) -> Build:
        """The way's Build, made once in a workshop. An earlier Build stands in for it from then on."""
        make = WAYS[way].make if way in WAYS else variant
        return self.shop.once((self.subject.name, way), lambda: earlier or make(self))

    def build(self, flags: list[str], profile: Path | None = None) -> Build:
        with self.shop.cores():
            return Build(self.subject.package.build(self.options.compiler, [*self.options.flags, *flags],
                                                    [profile] if profile else []), profile)

    def build_with(self, profile: Path, *more_flags: str) -> Build:
        return self.build([*hotfeed_flags(self.options, "--use", profile), RELOCATIONS, *more_flags], profile)

    def profile(self, binary: Path, *profile_options: str) -> Path:
        """A fresh profile. Its recording and hotfeed's summary lie beside it."""
        folder = new_folder(f"{self.subject.name}-profile")
        with self.shop.training_cores(), self.subject.exercise(binary, TRAINING) as exercise:
            note(f"training {self.subject.name}")
            done = run(self.options.hotfeed, "profile", *profile_options, "--save-recording", folder / RECORDING,
                       "-o", folder / "profile", *load_option(exercise), "--", *exercise.command)
        (folder / "summary.txt").write_text(done.stderr)
        return folder / "profile"

    def rewrite(self, binary: Path, name: str, *bolt_options: object) -> Path:
        rewritten = debian.new_home(binary, new_folder(f"{self.subject.name}-{name}")) / binary.name
        # BOLT finds its libraries from its real path, and cannot move a function whose labels are in a table.
        run(Path(shutil.which("llvm-bolt-19") or "llvm-bolt-19").resolve(), binary, "-o", rewritten, *bolt_options,
            "-skip-funcs=ExecInterpExpr.*,_PyEval_EvalFrameDefault.*,sre_ucs._match.*")
        return rewritten


def plain(job: Job) -> Build:
    return job.build(hotfeed_flags(job.options))


def exact_profile(job: Job) -> Path:
    binary = job.build(["-fprofile-generate"]).binary

    def make(kept: Path) -> None:
        with job.shop.cores(), job.subject.exercise(binary, TRAINING) as exercise:
            exercise.perform(f"LLVM_PROFILE_FILE={exercise.folder}/%m.raw")
            run(builds.sibling(job.options.compiler, "llvm-profdata"), "merge", *exercise.folder.glob("*.raw"),
                "-o", kept / "profile")

    recipe = [binary, Path(job.subject.make.__code__.co_filename)]
    return job.shop.once((job.subject.name, "counts"),
                         lambda: cached(f"{job.subject.name}-counts", recipe, make).resolve() / "profile")


def instrumented(job: Job, *more_flags: str) -> Build:
    profile = exact_profile(job)
    return job.build([f"-fprofile-use={profile}", RELOCATIONS, *more_flags], profile)


def instrumented_and_tuned(job: Job) -> Build:
    flags = hotfeed_flags(job.options, "--use", job.built(DEFAULT).profile)
    return instrumented(job, *(flag for flag in flags if not flag.startswith(SAMPLE_FLAGS)))


def instrumented_and_bolt(job: Job) -> Build:
    """With BOLT's own instrumentation, which is how it is done without branch hardware."""
    binary = job.built(TUNED).binary
    with job.shop.cores(), ordinary_folder() as counts:
        counting = job.rewrite(binary, "counting", "-instrument", f"-instrumentation-file={counts}/counts",
                               "-instrumentation-file-append-pid")
        with job.subject.exercise(counting, TRAINING) as exercise:
            exercise.perform()
        shutil.rmtree(counting.parents[1])
        run("merge-fdata-19", *counts.iterdir(), "-o", counts / "merged")
        return Build(job.rewrite(binary, "bolt", "-data", counts / "merged", *BOLT_OPTIONS, "-split-all-cold"))


def default(job: Job) -> Build:
    return job.build_with(job.profile(job.built(BASELINE).binary))


def trained_apart(job: Job) -> Build:
    return job.build_with(job.profile(job.build(hotfeed_flags(job.options, "--training")).binary))


def variant(job: Job) -> Build:
    """From the default way's recording, unless it takes another training build."""
    options, profile = job.options, new_folder(f"{job.subject.name}-variant") / "profile"
    if options.flags_options or options.profile_options:
        binary = job.build(hotfeed_flags(options, *options.flags_options)).binary
        profile = job.profile(binary, *options.profile_options)
    else:
        run(options.hotfeed, "convert", *options.convert_options, "-o", profile, job.built(DEFAULT).profile.with_name(RECORDING))
    return job.build_with(profile, *options.use_flags)


def optimize(job: Job) -> Build:
    package, prefix = job.subject.package, new_folder(f"{job.subject.name}-optimize")
    binary, earlier = prefix / package.binary, job.built(BASELINE).binary
    steps = ["find . -mindepth 1 -delete", shell_line(["cp", "-a", f"{debian.source_tree(package.name).resolve()}/.", "."]),
             *package.steps]
    with job.shop.training_cores(), scratch() as tree, job.subject.exercise(earlier, TRAINING) as training, \
            job.subject.exercise(earlier, job.subject.measured[0]) as measuring:
        def line(words: Words) -> str:
            return shell_line(binary if word == earlier else word for word in words)

        note(f"optimizing {job.subject.name}")
        timed = training.load and [str(word).replace(str(measuring.folder), str(training.folder)) for word in measuring.load]
        done = run(job.options.hotfeed, "optimize", "--post-link", "--build", " && ".join(steps), "--program", binary,
                   "--train", line(training.command), *load_option(training), "--measure", line(timed or measuring.command),
                   "--pairs", 6, "--work-dir", prefix / "work", "-o", prefix / "profile", cwd=tree,
                   env=package.environment(job.options.compiler, shlex.join(["-O2", *job.options.flags]), Path(tree), prefix))
    (prefix / "summary.txt").write_text(done.stderr + done.stdout)
    return Build(binary, prefix / "profile")


def agent(job: Job) -> Build:
    """The server does its training work again and again, while the agent takes software stacks at its default of 1%."""
    folder, hotfeed = new_folder(f"{job.subject.name}-agent"), job.options.hotfeed
    binary, store = job.built(BASELINE).binary, ["--store", folder / "store"]
    with job.shop.training_cores(), job.subject.exercise(binary, TRAINING) as exercise, exercise.serving() as server, \
            ThreadPoolExecutor(1) as pool:
        note(f"the agent watches {job.subject.name} until {time.strftime('%X', time.localtime(time.time() + job.options.agent_seconds))}")
        watching = pool.submit(run, hotfeed, "agent", *store, "--service", "bench", "--spool", folder / "spool",
                               "--source", "software", "--duration", job.options.agent_seconds, "-p", server.pid)
        while not watching.done():
            run(*exercise.load)
        watching.result()
    pulled = run(hotfeed, "pull", *store, "-o", folder / "profile", '{service="bench"}')
    (folder / "summary.txt").write_text(pulled.stderr)
    return job.build_with(folder / "profile")


class Way(NamedTuple):
    make: Callable[[Job], Build]
    only: tuple[str, ...] = ()  # applications; by default all


WAYS = {
    BASELINE: Way(plain),
    DEFAULT: Way(default),
    "training": Way(trained_apart),
    MARK: Way(instrumented),
    TUNED: Way(instrumented_and_tuned),
    MARK_AND_BOLT: Way(instrumented_and_bolt),
    OPTIMIZED: Way(optimize),
    AGENT: Way(agent, ("postgresql", "redis")),
}
