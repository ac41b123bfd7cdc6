"""Seeded inputs for the lexers and parsers. Each file has its own author, whose words, layout and habits differ."""

import json
from xml.sax.saxutils import escape

from inputs import Language


class Author:
    """A subclass has a suffix and a document(): the pieces of one file."""

    def __init__(self, random):
        self.random, self.language, self.habits = random, Language(random), {}
        self.indent = random.choice(("  ", "    ", "    ", "\t"))
        self.camel_case = random.random() < 0.3

    def pick(self, *choices):
        """Takes (weight, text or a function that makes it). The author's habits bend the weights."""
        usual = tuple(weight for weight, _ in choices)
        if usual not in self.habits:
            self.habits[usual] = [weight * self.random.uniform(0.6, 1.4) for weight in usual]
        _, choice = self.random.choices(choices, self.habits[usual])[0]
        return choice() if callable(choice) else choice

    def one_of(self, words):
        return self.random.choice(words.split())

    def maybe(self, chance, make):
        return make() if self.random.random() < chance else ""

    def several(self, fewest, most, make, separator=", "):
        return separator.join(make() for _ in range(self.random.randint(fewest, most)))

    def name(self):
        first, *rest = self.language.words(self.random.choice((1, 1, 1, 2, 2, 3)))
        return first + "".join(word.title() if self.camel_case else "_" + word for word in rest)

    def names(self, fewest, most):
        """No two are the same."""
        return list({name.lower(): name for name in self.several(fewest, most, self.name, " ").split()}.values())

    def phrase(self):
        return " ".join(self.language.words(self.random.randint(1, 4))) + self.pick((30, ""), (1, "é"), (0.5, " – 東京"))

    def integer(self):
        return str(self.random.randrange(10 ** self.random.choice((1, 1, 1, 2, 2, 3, 5))))

    def real(self):
        return format(self.random.lognormvariate(1, 2), self.one_of(".1f .2f .2f .4f .2e"))

    def date(self):
        return f"{self.random.randint(1995, 2030)}-{self.random.randint(1, 12):02}-{self.random.randint(1, 28):02}"

    def clock(self):
        return ":".join(f"{self.random.randrange(limit):02}" for limit in (24, 60, 60))

    def url(self):
        return f"https://{self.language.word()}.example/{self.several(1, 3, self.name, '/')}"


class C(Author):
    """Names are not declared, since a lexer cannot tell."""

    suffix = "c"

    def declaration(self):
        kind = self.pick((8, lambda: self.one_of("int int char size_t double uint32_t bool unsigned")),
                         (3, lambda: f"struct {self.name()}"), (1, "const char"))
        return f"{kind} {self.pick((2, ''), (1, '*'))}{self.name()}"

    def place(self):
        return self.name() + self.pick((10, ""), (4, lambda: "->" + self.name()), (1, lambda: "." + self.name()),
                                       (2, lambda: f"[{self.expression(0)}]"))

    def string(self):
        return '"' + self.phrase() + self.pick((4, ""), (2, ": %d\\n"), (1, ' \\"%s\\"'), (0.5, "\\t")) + '"'

    def character(self):
        # stb_c_lexer swallows the byte after a character constant.
        return "'" + self.one_of(r"a z 0 9 / , \n \0 \\") + "' "

    def call(self, depth):
        return f"{self.name()}({self.several(0, 4, lambda: self.expression(depth))})"

    def expression(self, depth):
        if depth == 0 or self.random.random() < 0.4:
            return self.pick((24, self.place), (6, self.integer), (2, lambda: self.name().upper()), (2, self.string),
                             (1, self.character), (1, lambda: self.one_of("& * ! - ~") + self.name()), (0.4, self.real),
                             (0.8, lambda: hex(self.random.getrandbits(16))))
        left, right = self.expression(depth - 1), self.expression(depth - 1)
        return self.pick((6, f"{left} {self.one_of('+ + + - - * * / % & | ^ << >>')} {right}"),
                         (4, lambda: self.call(depth - 1)), (1, f"({left} + {right})"),
                         (0.5, lambda: f"{self.condition()} ? {left} : {right}"))

    def condition(self):
        test = f"{self.place()} {self.one_of('== == != != < < > <= >=')} {self.expression(0)}"
        return self.pick((6, test), (2, lambda: "!" + self.place()),
                         (2, lambda: f"{test} {self.one_of('&& && ||')} {self.condition()}"))

    def comment(self):
        return self.pick((3, lambda: f"/* {self.language.sentence()} */"), (2, lambda: f"// {self.language.sentence()}"))

    def block(self, level):
        lines = self.several(1, max(2, 10 - 3 * level), lambda: self.indent * (level + 1) + self.statement(level + 1), "\n")
        return f"{{\n{lines}\n{self.indent * level}}}"

    def statement(self, level):
        if self.random.random() < 0.4 - 0.1 * level:
            head = self.pick((6, lambda: f"if ({self.condition()}) {self.maybe(0.3, lambda: self.block(level) + ' else ')}"),
                             (2, lambda: f"for (int i = 0; i < {self.place()}; i++) "),
                             (1, lambda: f"while ({self.condition()}) "))
            return head + self.block(level)
        return self.pick((6, lambda: f"{self.place()} {self.one_of('= = = = = = += -= |= &= *= <<=')} {self.expression(2)};"),
                         (4, lambda: self.call(1) + ";"), (3, lambda: f"{self.declaration()} = {self.expression(2)};"),
                         (2, lambda: f"return {self.expression(1)};"), (2, self.comment),
                         (1, lambda: self.place() + self.one_of("++; ++; --;")))

    def function(self):
        return (self.maybe(0.5, lambda: "/*\n" + self.several(1, 4, lambda: f" * {self.language.sentence()}\n", "") + " */\n")
                + f"{self.pick((2, 'static '), (1, ''))}{self.declaration()}({self.several(1, 4, self.declaration)})\n"
                + self.block(0))

    def structure(self):
        def member():
            return f"{self.indent}{self.declaration()};{self.maybe(0.3, lambda: ' ' + self.comment())}\n"

        return f"struct {self.name()} {{\n{self.several(2, 9, member, '')}}};"

    def document(self):
        yield self.several(3, 12, lambda: f"#include <{self.name()}.h>", "\n")
        for _ in range(self.random.randint(80, 160)):
            yield self.pick((12, self.function), (2, self.structure),
                            (2, lambda: f"#define {self.name().upper()} ({self.expression(1)})"),
                            (0.5, lambda: f"static const int {self.name()}[] = {{{self.several(4, 30, self.integer)}}};"))


class Toml(Author):
    suffix = "toml"

    def string(self):
        text = self.pick((6, self.name), (4, self.phrase), (2, self.url), (2, self.language.sentence), (1, self.language.email),
                         (3, lambda: self.several(2, 3, self.integer, ".")))
        return self.pick((16, f'"{text}"'), (3, f"'{text}'"), (1, lambda: json.dumps(f'{text}\t"{self.phrase()}"\n')),
                         (0.5, lambda: '"""\n' + self.several(1, 4, self.language.sentence, "\n") + '"""'))

    def scalar(self):
        return self.pick((20, self.string), (7, self.integer), (5, lambda: self.one_of("true false")), (1, self.real),
                         (0.5, lambda: format(self.random.getrandbits(28), self.one_of("_ #x #o +"))), (0.5, self.date),
                         (0.2, self.clock), (1, lambda: f"{self.date()}T{self.clock()}{self.one_of('Z Z .25Z -05:00')}"))

    def value(self):
        return self.pick((14, self.scalar), (2, lambda: f"[{self.several(0, 5, self.string)}]"),
                         (1, lambda: f"[{self.several(1, 8, self.integer)}]"),
                         (1, lambda: "[\n" + self.several(2, 8, lambda: f"{self.indent}{self.string()},\n", "") + "]"),
                         (2, lambda: "{ " + ", ".join(f"{key} = {self.scalar()}" for key in self.names(1, 4)) + " }"))

    def comment(self):
        return "# " + self.language.sentence()

    def table(self, header):
        lines = [header]
        for name in self.names(1, 10):
            key = self.pick((20, name), (1, f'"{name}/*"'), (1, lambda: f"{name}.{self.name()}"))
            lines.append(self.maybe(0.15, lambda: self.comment() + "\n") + f"{key} = {self.value()}"
                         + self.maybe(0.08, lambda: "  " + self.comment()))
        return "\n".join(lines)

    def document(self):
        for section in self.names(25, 50):
            yield self.pick((3, lambda: self.table(f"[{section}]")),
                            (2, lambda: "\n\n".join(self.table(f"[{section}.{part}]") for part in self.names(1, 5))),
                            (1, lambda: self.several(2, 8, lambda: self.table(f"[[{section}]]"), "\n\n")))


class Xml(Author):
    """Records with attributes, and prose with markup."""

    suffix = "xml"

    def __init__(self, random):
        super().__init__(random)
        self.tags = [self.maybe(0.15, lambda: "meta:") + name for name in self.names(20, 40)]
        self.keys = self.names(20, 30)
        self.quote = random.choice("\"\"\"'")

    def datum(self):
        return escape(self.pick((5, self.name), (5, self.integer), (3, self.phrase), (2, self.real), (1, self.date),
                                (1, lambda: f"{self.url()}?{self.name()}={self.integer()}&page={self.integer()}")))

    def opening(self, tag):
        keys = self.random.sample(self.keys, self.random.choice((0, 0, 0, 1, 1, 2, 3, 5)))
        return f"<{tag}" + "".join(f" {key}={self.quote}{self.datum()}{self.quote}" for key in keys)

    def prose(self, margin):
        def marked():
            tag = self.one_of("em b a code")
            return f"{self.opening(tag)}>{self.phrase()}</{tag}>"

        def piece():
            return self.pick((8, self.language.sentence), (2, marked), (0.5, lambda: f"&quot;{self.phrase()}&quot;"),
                             (1, lambda: self.one_of("&amp; &amp; &lt; &gt; &apos; &#169; &#x2014; <br/>")))

        return self.several(1, 3, lambda: self.several(1, 3, piece, " "), "\n" + margin)

    def element(self, level):
        tag, margin = self.random.choice(self.tags), self.indent * level
        start = margin + self.opening(tag)
        if self.random.random() < 1 - 0.25 * level:
            children = self.several(1, 7, lambda: self.element(level + 1), "\n")
            return f"{start}>\n{children}\n{margin}</{tag}>"
        return self.pick((10, lambda: f"{start}>{self.datum()}</{tag}>"), (5, start + "/>"),
                         (3, lambda: f"{start}>{self.prose(margin)}</{tag}>"),
                         (1, lambda: f"{margin}<!-- {self.language.sentence()} -->"),
                         (0.4, lambda: f"{start}><![CDATA[<p>{self.language.sentence()}</p>]]></{tag}>"))

    def document(self):
        yield f'<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE export>\n<export xmlns:meta="{self.url()}">'
        for _ in range(self.random.randint(50, 100)):
            yield self.element(1)
        yield "</export>"


class Sql(Author):
    """Keywords are written in capitals here, and some authors then lower everything."""

    suffix = "sql"

    def __init__(self, random):
        super().__init__(random)
        self.tables, self.columns = self.names(10, 30), self.names(60, 120)
        self.lower_case = random.random() < 0.3
        self.gap = random.choice((" ", "\n", "\n" + self.indent))

    def name(self):
        name = super().name()
        return name + "_id" if name.lower() in ("to", "delete", "like") else name  # keywords that a Language may have

    def table(self):
        return self.random.choice(self.tables)

    def column(self):
        name = self.random.choice(self.columns)
        return self.pick((10, name), (5, f"{self.one_of('a b t')}.{name}"), (1, f'"{name}"'))

    def value(self):
        return self.pick((8, self.integer), (5, lambda: f"'{self.phrase()}'"), (2, self.real), (2, lambda: ":" + self.name()),
                         (1, lambda: f"'{self.date()}'"), (1, lambda: self.one_of("NULL TRUE FALSE")),
                         (0.5, lambda: f"'{self.name()}''s {self.language.sentence()}'"))

    def expression(self):
        return self.pick((20, self.column), (3, self.value), (1, "COUNT(*)"),
                         (3, lambda: f"{self.expression()} {self.one_of('+ - * / ||')} {self.value()}"),
                         (3, lambda: f"{self.one_of('SUM MAX AVG LOWER COALESCE')}({self.several(1, 2, self.expression)})"),
                         (0.6, lambda: f"CASE WHEN {self.test()} THEN {self.value()} ELSE {self.expression()} END"))

    def test(self):
        return self.pick((12, lambda: f"{self.expression()} {self.one_of('= = = = <> < > <= >=')} {self.value()}"),
                         (2, lambda: f"{self.column()} IS {self.pick((1, ''), (1, 'NOT '))}NULL"),
                         (2, lambda: f"{self.column()} IN ({self.several(1, 6, self.value)})"),
                         (1, lambda: f"{self.column()} LIKE '{self.name()}%'"),
                         (1, lambda: f"{self.column()} BETWEEN {self.value()} AND {self.value()}"),
                         (1, lambda: f"({self.test()} OR {self.test()})"),
                         (0.6, lambda: f"{self.pick((1, 'NOT EXISTS'), (2, self.column() + ' IN'))} ({self.select()})"))

    def where(self):
        return "WHERE " + self.several(1, 3, self.test, " AND ")

    def clauses(self, *clauses):
        return self.gap.join(filter(None, clauses))

    def select(self):
        def result():
            return self.expression() + self.maybe(0.2, lambda: " AS " + self.name())

        def join():
            return f"{self.pick((2, ''), (1, 'LEFT '))}JOIN {self.table()} b ON {self.column()} = {self.column()}"

        def grouping():
            return f"GROUP BY {self.column()}" + self.maybe(0.3, lambda: " HAVING " + self.test())

        results = self.pick((1, "*"), (8, lambda: self.several(1, 6, result)), (0.5, lambda: "DISTINCT " + self.column()))
        return self.clauses(f"SELECT {results}", f"FROM {self.table()}{self.pick((1, ''), (1, ' a'))}",
                            self.maybe(0.4, lambda: self.several(1, 3, join, self.gap)), self.maybe(0.8, self.where),
                            self.maybe(0.2, grouping))

    def query(self):
        return self.clauses(self.select(), self.maybe(0.05, lambda: "UNION " + self.select()),
                            self.maybe(0.4, lambda: f"ORDER BY {self.column()}{self.pick((2, ''), (1, ' DESC'))}"),
                            self.maybe(0.3, lambda: "LIMIT " + self.integer()))

    def insert(self):
        columns = self.random.sample(self.columns, self.random.randint(2, 7))
        rows = self.several(1, 4, lambda: f"({', '.join(self.value() for _ in columns)})", "," + self.gap)
        return self.clauses(f"INSERT INTO {self.table()} ({', '.join(columns)})", "VALUES " + rows)

    def update(self):
        def change():
            return f"{self.random.choice(self.columns)} = {self.pick((3, self.value), (1, self.expression))}"

        return self.clauses(f"UPDATE {self.table()}", "SET " + self.several(1, 4, change), self.where())

    def create(self):
        def column(name):
            rule = self.pick((4, ""), (3, " NOT NULL"), (1, " UNIQUE"), (1, " DEFAULT 0"), (1, " REFERENCES " + self.table()))
            return f"{self.indent}{name} {self.one_of('INTEGER INTEGER TEXT VARCHAR(80) NUMERIC(10,2) DATE')}{rule}"

        return f"CREATE TABLE {self.table()} (\n" + ",\n".join(map(column, self.names(3, 10))) + "\n)"

    def document(self):
        for _ in range(self.random.randint(150, 300)):
            comment = self.pick((12, ""), (2, lambda: f"-- {self.language.sentence()}\n"), (1, lambda: f"/* {self.phrase()} */ "))
            statement = self.pick((10, self.query), (4, self.insert), (3, self.update), (0.7, self.create),
                                  (1, lambda: self.clauses(f"DELETE FROM {self.table()}", self.where())))
            yield f"{comment}{statement.lower() if self.lower_case else statement};"


def write_files(kind, random, folder):
    """Enough text that the CPU cannot learn its branches by heart."""
    for number in range(12):
        (folder / f"{number:02}.{kind.suffix}").write_text("\n\n".join(kind(random).document()) + "\n", encoding="utf-8")


def c_sources(random, folder):
    write_files(C, random, folder)


def settings(random, folder):
    write_files(Toml, random, folder)


def exports(random, folder):
    write_files(Xml, random, folder)


def queries(random, folder):
    write_files(Sql, random, folder)
