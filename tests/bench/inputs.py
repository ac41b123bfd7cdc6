"""Seeded inputs. Each generator takes a random.Random and a folder, and writes the files that its program reads."""

import json
import math
import struct
from itertools import accumulate

from shell import SOURCES


class Language:
    """Made-up words, of which a few are common and most are rare, as in real text."""

    def __init__(self, random):
        self.random = random
        onsets, vowels = "t n s r l d m k p b st tr ch f g v w".split(), "a e e i o u ea ou".split()
        syllables = [onset + vowel + coda for onset in onsets for vowel in vowels for coda in ("", "", "n", "r", "s")]
        self.vocabulary = ["".join(random.choices(syllables, k=random.choice((1, 1, 2, 2, 3)))) for _ in range(2000)]
        self.weights = list(accumulate(1 / rank for rank in range(1, len(self.vocabulary) + 1)))

    def words(self, count):
        return self.random.choices(self.vocabulary, cum_weights=self.weights, k=count)

    def word(self):
        return self.words(1)[0]

    def sentence(self):
        words = self.words(self.random.randint(3, 14))
        if self.random.random() < 0.3:
            words.insert(2, f"{self.random.randrange(2000)},")
        return " ".join(words).capitalize() + self.random.choice("....?!")

    def text(self, size):
        text = ""
        while len(text) < size:
            text += self.sentence() + " "
        return text

    def email(self):
        return f"{self.word()}.{self.word()}@{self.word()}.{self.random.choice(('com', 'com', 'org', 'net'))}"


def orders(random, count):
    language = Language(random)

    def item():
        return {"sku": f"{language.word().upper()}-{random.randrange(10000)}", "quantity": random.randint(1, 12),
                "price": round(random.lognormvariate(3, 1), 2), "tags": language.words(random.randrange(4))}

    def order():
        name = " ".join(language.words(2)).title() + random.choice(("", "", "", "", "é", " Åström"))
        comment = language.sentence() + random.choice(("", "", '\n"urgent"'))
        return {"id": random.randrange(10 ** random.randint(4, 12)), "paid": random.random() < 0.7,
                "customer": {"name": name, "email": language.email(),
                             "location": [random.uniform(-90, 90), random.uniform(-180, 180)]},
                "comment": comment if random.random() < 0.6 else None,
                "items": [item() for _ in range(random.randrange(6))]}

    return [order() for _ in range(count)]


def script(random, folder):
    data = {"text": Language(random).text(random.randint(5000, 8000)), "orders": orders(random, random.randint(40, 70)),
            "numbers": [random.randrange(10 ** 6) for _ in range(random.randint(500, 800))]}
    (folder / "script.js").write_text((SOURCES / "duktape.js").read_text() + f"main({json.dumps(data)});\n")


def documents(random, folder):
    (folder / "compact.json").write_text(json.dumps(orders(random, random.randint(400, 700)), separators=(",", ":")))
    indented = json.dumps(orders(random, random.randint(200, 400)), indent=2, ensure_ascii=False)
    (folder / "indented.json").write_text(indented, encoding="utf-8")


def mesh(random, folder):
    """A hilly sheet of triangles."""
    columns, rows, waves = random.randint(28, 40), random.randint(28, 40), random.uniform(3, 8)
    points, edges = [], []
    for vertex in range(columns * rows):
        row, column = divmod(vertex, columns)
        x, y = (column + random.uniform(-0.3, 0.3)) / columns, (row + random.uniform(-0.3, 0.3)) / rows
        points.append(f"{x:.5f} {y:.5f} {0.2 * math.sin(waves * x) * math.cos(waves * y):.5f}")
        if column:
            edges.append(f"{vertex} {vertex - 1}")
        if row:
            edges.append(f"{vertex} {vertex - columns}")
        if column and row:
            edges.append(random.choice((f"{vertex} {vertex - columns - 1}", f"{vertex - 1} {vertex - columns}")))
    (folder / "mesh.txt").write_text("\n".join([f"{len(points)} {len(edges)}", *points, *edges, ""]))


def server_log(random, folder):
    language = Language(random)

    def line():
        address = ".".join(str(random.randrange(256)) for _ in range(4))
        clock = ":".join(f"{random.randrange(limit):02}" for limit in (24, 60, 60))
        query = "&".join(f"{key}={random.randrange(5000)}" for key in language.words(random.randrange(4)))
        path = "/".join(language.words(random.randint(1, 4))) + ("?" + query if query else "")
        remark = random.choice(("", "", "", language.email(), "ERROR", "timeout", "Denied"))
        return (f'{address} [2024-03-{random.randint(1, 28):02} {clock}] '
                f'"{random.choice(("GET", "GET", "GET", "POST", "PUT"))} /{path}" '
                f'{random.choice((200, 200, 200, 200, 304, 404, 500))} {random.randrange(90000)} '
                f'{remark} {language.sentence()}\n')

    (folder / "server.log").write_text("".join(line() for _ in range(random.randint(500, 700))))


def typeset_lines(random, folder):
    language = Language(random)
    fonts = ("Sans", "Serif", "SansMono", "Sans-Bold", "Serif-Bold")
    (folder / "lines.txt").write_text("".join(
        f"/usr/share/fonts/truetype/dejavu/DejaVu{random.choice(fonts)}.ttf "
        f"{random.choice((11, 12, 14, 16, 16, 20, 32, 48))} {language.sentence()}\n" for _ in range(100)))


def point_cloud(random, folder):
    """Blobs and flat patches, as a scanner would see."""
    with open(folder / "cloud.bin", "wb") as file:
        for _ in range(random.randint(25, 35)):
            shape = [(random.uniform(-10, 10), random.choice((0.02, 0.5, 1, 2))) for _ in range(3)]
            for _ in range(random.randint(200, 1200)):
                file.write(struct.pack("3f", *(random.gauss(centre, spread) for centre, spread in shape)))


def road_map(random, folder):
    """A grid of streets, some missing and some one-way, and a few long roads."""
    width, height = random.randint(50, 70), random.randint(50, 70)
    with open(folder / "roads.bin", "wb") as file:
        for place in range(width * height):
            ends = [place + step for step in (1, -1, width, -width) if random.random() < 0.8]
            for end in ends + [random.randrange(width * height)] * (random.random() < 0.02):
                if 0 <= end < width * height:
                    file.write(struct.pack("3I", place, end, random.randint(10, 100) + abs(end - place) // width))


def messages(random, folder):
    language = Language(random)
    fields = ("{0} {0} {0} {0:>8} {0:08} {0:#x} {0:+} {1} {1} {1:.2f} {1:.2f} {1:10.3f} {1:.3e} {1:g} "
              "{2} {2} {2} {2:<12} {2:*^16} {2:.3}").split()

    def line():
        pattern = " ".join(" ".join([*language.words(random.randrange(4)), random.choice(fields)])
                           for _ in range(random.randint(1, 5)))
        integer = random.randrange(-10, 10 ** random.randint(1, 9))
        return f"{integer} {random.lognormvariate(2, 3):.6g} {language.word()} {pattern}\n"

    (folder / "messages.txt").write_text("".join(line() for _ in range(2000)))


def prose(random, folder):
    (folder / "prose.txt").write_text(Language(random).text(112_000))
