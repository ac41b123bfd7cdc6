"""The generated manual page and completions, as groff, mandoc, bash and zsh take them."""

import os
import re
import select
import subprocess
from pathlib import Path

import pytest
from support import HOTFEED, hotfeed, run

GENERATED = Path(HOTFEED).parent / "generated"


@pytest.fixture(scope="module", name="helps")
def helps_fixture():
    commands = re.findall(r"^  (\w+) ", hotfeed("--help").stdout.split("Example")[0], re.M)
    assert "store" in commands
    return {command: hotfeed(command, "--help").stdout for command in commands}


def options_in(text):
    return re.findall(r"^ {2,6}(?:-\w, )?(--[\w-]+)", text, re.M)


def test_the_manual_has_every_word_of_every_help(helps):
    assert run("mandoc", "-Tlint", "-Wwarning", GENERATED / "hotfeed.1").stdout == ""
    page = run("groff", "-man", "-Tutf8", "-ww", "-P-cbou", GENERATED / "hotfeed.1")
    assert page.stderr == ""
    for text in helps.values():
        assert "".join(re.sub("^(Usage|Actions):", "", text, flags=re.M).split()) in "".join(page.stdout.split())


def test_bash_offers_exactly_the_options_of_each_help(helps):
    run("shellcheck", GENERATED / "hotfeed.bash")
    script = 'source "$0"; COMP_WORDS=(hotfeed "$1" --) COMP_CWORD=2; _hotfeed hotfeed --; echo "${COMPREPLY[@]}"'
    for command, text in helps.items():
        offered = run("bash", "-c", script, GENERATED / "hotfeed.bash", command).stdout.split()
        assert set(offered) == {"--help", *options_in(text)}


SHELLS = {"bash": (["bash", "--norc", "-i"], f"source '{GENERATED}/hotfeed.bash'"),
          "zsh": (["zsh", "-f", "-i"], f"fpath=('{GENERATED}' $fpath); autoload compinit; compinit -u -D")}
# What is typed after "hotfeed", and the words that the program then gets.
TYPED = {
    "conv\t": "convert", "--vers\t": "--version", "help doc\t": "help|doctor", "nonsense a\t": "nonsense|a file",
    "convert --form\tgc\t": "convert|--format|gcc", "convert --format=pro\t": "convert|--format=propeller",
    "convert -o a\t": "convert|-o|a file", "convert --context a\t": "convert|--context|a file",
    "convert --binary x --bina\ta\t": "convert|--binary|x|--binary|a file", "record --duration a\t": "record|--duration|a",
    "flags --compiler shellche\t": "flags|--compiler|shellcheck", "profile -o x -- shellche\ta\t": "profile|-o|x|--|shellcheck|a file",
    "record true --sour\t": "record|true|--sour", "store comp\t": "store|compact", "store --store s3://b/p ver\t": "store|--store|s3://b/p|verify",
    "store compact --ret\t1d": "store|compact|--retention|1d", "store ls --ret\t": "store|ls|--ret",
    "store ls --store fo\tx": "store|ls|--store|folder/x", "store add-binary a\t": "store|add-binary|a file",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_the_tab_key_in_a_real_shell(shell, helps, tmp_path):
    for name in "a file", "fossil":
        (tmp_path / name).touch()
    (tmp_path / "folder").mkdir()
    command, setup = SHELLS[shell]
    terminal, other_end = os.openpty()
    process = subprocess.Popen(["setsid", "--ctty", *command], stdin=other_end, stdout=other_end, stderr=other_end, cwd=tmp_path,
                               env={"PATH": "/usr/bin:/bin", "TERM": "vt100", "HOME": str(tmp_path)})

    def enter(line):
        os.write(terminal, f"{line}\n".encode())
        shown = ""
        while not (words := re.search(r"<<([^%]*?)>>.*ready:", shown, re.S)):
            assert select.select([terminal], [], [], 60)[0], shown
            shown += os.read(terminal, 4096).decode()
        return words[1]

    try:
        enter(f"""{setup}; hotfeed() {{ local IFS='|'; printf '<<%s>>\\n' "$*"; }}; PS1=ready:; hotfeed""")
        expected = {f"{name} --hel\t": f"{name}|--help" for name in helps} | TYPED
        for typed, words in expected.items():
            # zsh completes a long option with its =.
            assert enter(f"hotfeed {typed}").replace("=", "|") == words.replace("=", "|")
    finally:
        process.kill()
        process.wait()
        os.close(terminal)
        os.close(other_end)
