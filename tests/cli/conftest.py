"""Lets every test import the helpers by name."""

import sys
from pathlib import Path

sys.path += [str(Path(__file__).resolve().parent / folder) for folder in ("helpers", "collect", "convert")]
