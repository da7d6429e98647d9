"""Follows docs/tutorial.md as a reader would. The first line of a code block says what to do:

    python file=NAME     write the file
    python append=NAME   add to it
    diff patch=NAME      replace the - lines by the + lines
    console              run each `$ command`

A command must exit with 0, or with what an `$ echo $?` after it shows. The lines shown under it
must be in its output, in that order, where `...` matches any text.
"""

import os
import re
import subprocess
from pathlib import Path

from opconform._program import environment, program

SOURCE = Path(__file__).resolve().parents[2]
PAGE = "docs/tutorial.md"
BLOCK = re.compile(r"^```(.*)\n((?:.*\n)*?)```$", re.MULTILINE)
COMMAND = re.compile(
    r"^\$ (?P<line>(?:.*\\\n)*.*)\n(?P<shown>(?:(?!\$ ).*\n)*)(?:\$ echo \$\?\n(?P<code>\d+)\n)?",
    re.MULTILINE,
)


def squeezed(line: str) -> str:
    """The widths of columns depend on rows that are not shown."""
    return " ".join(line.split())


def patch(file: Path, diff: str, place: str) -> None:
    lines = diff.splitlines(keepends=True)
    old = "".join(line[1:] for line in lines if line[0] != "+")
    new = "".join(line[1:] for line in lines if line[0] != "-")
    text = file.read_text()
    assert text.count(old) == 1, f"{place}: {file} does not have the old lines exactly once"
    file.write_text(text.replace(old, new))


def run(command: re.Match[str], first_line: int, variables: dict[str, str]) -> None:
    def line_of(group: str) -> int:
        return first_line + command.string.count("\n", 0, command.start(group))

    done = subprocess.run(
        ["bash", "-c", command["line"]],
        env=variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    code = int(command["code"] or 0)
    assert done.returncode == code, (
        f"{PAGE}:{line_of('line')}: exit code {done.returncode}, not {code}:\n{done.stdout}"
    )
    remaining = map(squeezed, done.stdout.splitlines())
    for number, shown in enumerate(map(squeezed, command["shown"].splitlines()), line_of("shown")):
        if shown not in ("", "..."):
            pattern = re.compile(".*".join(map(re.escape, shown.split("..."))))
            found = any(pattern.fullmatch(line) for line in remaining)
            assert found, f"{PAGE}:{number}: the output lacks `{shown}`:\n{done.stdout}"


def test_the_tutorial_does_what_it_shows(tmp_path: Path) -> None:
    commands = tmp_path / "bin"
    commands.mkdir()
    (commands / "opconform-nightly").symlink_to(SOURCE / "scripts/nightly")
    path = os.pathsep.join([str(program().parent), str(commands), os.environ["PATH"]])
    variables = {**environment(), "PATH": path, "OPCONFORM": str(program())}

    text = (SOURCE / PAGE).read_text()
    ran = 0
    for block in BLOCK.finditer(text):
        first_line = text.count("\n", 0, block.start(2)) + 1
        place = f"{PAGE}:{first_line}"
        match re.split("[ =]", block[1]):
            case [_, "file", name]:
                Path(name).write_text(block[2])
            case [_, "append", name]:
                Path(name).write_text(Path(name).read_text() + "\n\n" + block[2])
            case ["diff", "patch", name]:
                patch(Path(name), block[2], place)
            case ["console"]:
                assert block[2].startswith("$ "), f"{place}: the block starts with no command"
                for command in COMMAND.finditer(block[2]):
                    run(command, first_line, variables)
                    ran += 1
            case _:
                raise AssertionError(f"{place}: a `{block[1]}` block cannot be followed")
    assert ran > 0, f"{PAGE} has no console block"
    for named in re.finditer(r"`(nightly/[\w./-]+)`", text):
        line = text.count("\n", 0, named.start()) + 1
        assert Path(named[1]).exists(), f"{PAGE}:{line}: {named[1]} was not written"
