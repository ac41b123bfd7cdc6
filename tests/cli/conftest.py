"""Lets every test import the helpers by name, and skips those that this user cannot run."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent / "helpers"))

import machine

if machine.perf_events_are_refused():
    sys.addaudithook(machine.before_process)
