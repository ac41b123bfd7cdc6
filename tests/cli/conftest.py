"""Lets every test import the helpers by name."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent / "helpers"))
