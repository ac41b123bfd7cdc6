"""Random text profiles, and llvm-profdata's forms of them."""

import random

from support import run

NAMES = ["main", "a", "ab", "B", "_Z3fooi", "_ZL3bari.__uniq.1234", "ns::f<int>", "größe"] + [f"f{i}" for i in range(30)]


def random_body(chance, depth):
    for _ in range(chance.randint(1, 8)):
        start = " " * depth + f"{chance.choice([0, 1, 2, 10, 65535])}{chance.choice(['', '.1', '.4100'])}: "
        count = chance.choice([0, 7, chance.randrange(1000), chance.randrange(1 << 40)])
        if depth < 4 and chance.random() < 0.25:
            yield f"{start}{chance.choice(NAMES)}:{count}"
            yield from random_body(chance, depth + 1)
        else:
            targets = chance.sample(NAMES, chance.randrange(4))
            yield start + str(count) + "".join(f" {name}:{chance.randint(1, 3)}" for name in targets)


def random_profile(directory, seed=0):
    """Out of order, with ties, and with functions and lines listed twice."""
    chance = random.Random(seed)
    lines = []
    for name in chance.choices(NAMES, k=30):
        lines += [f"{name}:{chance.randint(1, 5)}00:{chance.randrange(50)}", *random_body(chance, 1)]
    return write(directory / "random", "\n".join(lines) + "\n")


def write(path, text):
    path.write_text(text, encoding="utf-8")
    return path


def llvm(form, source, *options, version=19):
    output = source.with_name(f"{source.name}.llvm.{form}")
    run(f"llvm-profdata-{version}", "merge", "--sample", f"--{form}", *options, source, "-o", output)
    return output
