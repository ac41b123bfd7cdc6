"""The file in which pgo.py or whole.py lists its builds, so that it can build in stages and time them later."""

import fcntl
import json
from pathlib import Path

from shell import Failure
from ways import Build

SETTINGS = ("compiler", "flags")


class BuildList:
    def __init__(self, options):
        self.settings = {name: getattr(options, name) for name in SETTINGS}
        self.trainings = []  # a sentence for each kind of training that went into the list
        self.builds = {}  # by (program, way)

    def load(self, path):
        try:
            saved = json.loads(path.read_text())
            self.settings, self.trainings = {name: saved[name] for name in SETTINGS}, saved["trainings"]
            self.builds = {(name, way): Build(Path(binary), profile and Path(profile))
                           for name, way, binary, profile in saved["builds"]}
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise Failure(f"cannot read {path} ({error}); build first") from None

    def resume(self, path):
        """Loads the list if it is there, to add builds with the same settings."""
        wanted = self.settings
        if path.exists():
            self.load(path)
        if self.settings != wanted:
            raise Failure(f"{path} lists builds with {self.settings}; give the same, or a new file")

    def add(self, path, key, build):
        """Keeps what another run has added to the file meanwhile."""
        with open(path.with_name(path.name + ".lock"), "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self.resume(path)
            self.builds[key] = build
            self.save(path)

    def save(self, path):
        listed = [[*key, *build] for key, build in self.builds.items()]
        unfinished = path.with_name(path.name + ".unfinished")
        unfinished.write_text(json.dumps({**self.settings, "trainings": self.trainings, "builds": listed},
                                         indent=1, default=str) + "\n")
        unfinished.replace(path)
