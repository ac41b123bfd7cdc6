"""Work in parts of CPython that its training tests never call. The argument is a repeat count."""

import contextvars
import csv
import io
import queue
import sys
import unicodedata

ROWS = [[number, f'Größe "{number * 7919 % 1000}", ﬁnal\n', number / 8, "été " * (number % 9)] for number in range(4000)]
VARIABLES = [contextvars.ContextVar(str(number)) for number in range(3000)]


def fill() -> int:
    for number, variable in enumerate(VARIABLES):
        variable.set(number)
    return sum(contextvars.copy_context().values())


total = 0
for _ in range(int(sys.argv[1])):
    text = io.StringIO()
    csv.writer(text).writerows(ROWS)
    waiting: queue.SimpleQueue[list[str]] = queue.SimpleQueue()
    for form in ("NFKD", "NFKC"):
        for row in csv.reader(io.StringIO(unicodedata.normalize(form, text.getvalue()))):
            waiting.put(row)
    while not waiting.empty():
        total += len(waiting.get()[1])
    total += contextvars.Context().run(fill)
print(total)
