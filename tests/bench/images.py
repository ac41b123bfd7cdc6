"""Seeded PNG and JPEG files that compress as photographs and screenshots do."""

import math
import struct
import zlib

import builds
from shell import SOURCES, run


def photograph(random, width, height):
    """Rows of RGB bytes: objects with sharp edges, each with its own shading, texture and grain."""
    def surface():
        return ([random.uniform(50, 200) for _ in range(3)], random.uniform(0.01, 0.3), random.uniform(0.01, 0.3),
                random.uniform(5, 30), random.choice((1, 2, 4, 12)))

    sky = surface()
    discs = [(random.randrange(width), random.randrange(height), random.randint(10, 90), surface()) for _ in range(30)]
    for y in range(height):
        surfaces = [sky] * width
        for centre_x, centre_y, radius, look in discs:
            half = math.isqrt(max(0, radius ** 2 - (y - centre_y) ** 2))
            for x in range(max(0, centre_x - half), min(width, centre_x + half)):
                surfaces[x] = look
        row = bytearray()
        for x, (colour, across, down, contrast, grain) in enumerate(surfaces):
            light = contrast * math.sin(across * x + 2 * math.sin(down * y)) + grain * (random.random() - 0.5)
            row.extend(int(channel + light + 2 * random.random()) for channel in colour)
        yield bytes(row)


def screenshot(random, width, height):
    """Rows of RGBA bytes: flat bands that carry lines of repeating glyphs."""
    glyphs = [[random.choices((0, 0, 0, 0.5, 1), k=6) + [0, 0] for _ in range(10)] for _ in range(40)]
    for _ in range(height // 16):
        paper = random.choice(((255, 255, 255), (255, 255, 255), (236, 240, 244), (200, 220, 250)))
        shades = {ink: bytes([*(int(channel * (1 - ink)) for channel in paper), 255]) for ink in (0, 0.5, 1)}
        text = random.choices(glyphs, k=random.randrange(width // 8))
        for y in range(16):
            inks = [ink for glyph in text for ink in glyph[y]] if y < 10 else []
            yield b"".join(shades[ink] for ink in inks) + shades[0] * (width - len(inks))


def paeth(left, up, corner):
    guess = left + up - corner
    to_left, to_up, to_corner = abs(guess - left), abs(guess - up), abs(guess - corner)
    return left if to_left <= to_up and to_left <= to_corner else up if to_up <= to_corner else corner


def filter_row(row, above, channels):
    """Picks the filter with the smallest residues, as the PNG specification recommends."""
    left, corner = bytes(channels) + row, bytes(channels) + above
    predictions = (bytes(len(row)), left, above, [(a + b) // 2 for a, b in zip(left, above)],
                   map(paeth, left, above, corner))
    choices = [bytes([kind, *((value - guess) & 255 for value, guess in zip(row, prediction))])
               for kind, prediction in enumerate(predictions)]
    magnitudes = bytes(min(value, 256 - value) for value in range(256))
    return min(choices, key=lambda choice: sum(choice.translate(magnitudes)))


def png(rows, channels):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = struct.pack(">2I5B", len(rows[0]) // channels, len(rows), 8, {3: 2, 4: 6}[channels], 0, 0, 0)
    filtered = b"".join(filter_row(row, above, channels) for row, above in zip(rows, [bytes(len(rows[0])), *rows]))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + header) + chunk(b"IDAT" + zlib.compress(filtered)) + chunk(b"IEND")


def pictures(random, folder):
    (folder / "photograph.png").write_bytes(png(list(photograph(random, 384, 256)), 3))
    (folder / "screenshot.png").write_bytes(png(list(screenshot(random, 400, 304)), 4))
    write_jpeg = builds.build("write_jpeg", [SOURCES / "write_jpeg.c"], "gcc", ["-O0"])
    # Above quality 90, the writer stops subsampling colour.
    for width, height, quality in ((640, 480, random.randint(70, 88)), (400, 300, random.randint(91, 95))):
        run(write_jpeg, width, height, quality, folder / f"quality-{quality}.jpg",
            input=b"".join(photograph(random, width, height)), text=False)
