"""Mixed work for CPython, from its standard library. The argument is a repeat count."""

import ast
import collections
import difflib
import fractions
import json
import pickle
import re
import sys
import textwrap
from pathlib import Path

SOURCE = Path(textwrap.__file__).read_text()

for _ in range(int(sys.argv[1])):
    tree = ast.parse(SOURCE)
    compile(tree, "textwrap", "exec")
    lines = ast.unparse(tree).splitlines()
    list(difflib.unified_diff(SOURCE.splitlines(), lines))
    words = collections.Counter(re.findall(r"\w+", SOURCE.lower()))
    table = [{"word": word, "share": count / len(words), "letters": sorted(set(word))} for word, count in words.items()]
    pickle.loads(pickle.dumps(json.loads(json.dumps(table, indent=1))))
    sum(fractions.Fraction(count, len(word)) for word, count in words.items())
    textwrap.fill(" ".join(f"{word}={count:04x}" for word, count in words.most_common()), 60)
