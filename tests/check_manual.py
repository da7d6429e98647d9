"""Checks the links and the `opconform` command lines of README.md and docs/*.md.

usage: check_manual.py OPCONFORM SOURCE_FOLDER

Every command's subcommand and options must exist. One that needs only bundled files is also run,
on a few of its cases if it selects many, and must not exit with 2. Reports go to the current
folder. python/tests/test_tutorial.py runs the tutorial.
"""

import functools
import platform
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

PROGRAM, SOURCE = (Path(argument).resolve() for argument in sys.argv[1:])

QUICK_COMMANDS = {"check", "list", "ops", "plugins", "profile"}
JUDGING_COMMANDS = {"run", "sweep"}
CASES_IN_A_SHARD = 8
# The others need a device or a library, which a build may lack.
PLAIN_PLUGINS = {"reference", "cpu", "emulated", "faulty"}
SLOW_TAGS = {"huge", "layers"}
SELECTIONS = {"--case", "--filter", "--op", "--skip-tag", "--tag"}
NEEDS_THE_READERS_SETUP = {"--debug", "--launcher", "--python", "--reset", "--resume", "--shard"}
BUNDLED_PATH = re.compile(r"(cases|benchmarks|sets|sweeps|reports/findings)/.+")
PLACEHOLDER = re.compile(r"\[?[A-Z][A-Z_/]{2,}(\.\.\.|…)?\]?")

FENCED = re.compile(r"^ *```(\w*).*\n((?:.*\n)*?) *```$", re.MULTILINE)
INDENTED = re.compile(r"(?<=\n\n)(?: {4}.*\n|\n)+")
CODE_SPAN = re.compile(r"`((?:[^`\n]|\n(?!\n))+)`")
LINK = re.compile(r"\]\(([^)\s]+)\)")
# At the start of a shell command, after any prompt and variables.
INVOCATION = re.compile(
    r"(?:^ *(?:\$ )?|&& |\| |; )(?:\w+=\S* )*"
    r"((?:(?:\S*/)?opconform(?:-nightly)?|scripts/nightly) (?:.*\\\n)*.*)",
    re.MULTILINE,
)


class Mistake(Exception):
    pass


@dataclass
class Command:
    name: str
    options: list[tuple[str, str]] = field(default_factory=list)
    positionals: list[str] = field(default_factory=list)

    def values(self, *names: str) -> list[str]:
        return [value for name, value in self.options if name in names]

    def arguments(self, only: set[str] | None = None) -> list[str]:
        words = [str(SOURCE / w) if BUNDLED_PATH.fullmatch(w) else w for w in self.positionals]
        for name, value in self.options:
            if only is None or name in only:
                words += [name, value] if value else [name]
        return words


def opconform(*words: str) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory(dir=".") as folder:
        return subprocess.run(
            [PROGRAM, *words], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )


def blanked(pattern: re.Pattern[str], text: str) -> str:
    """Spaces take the place of each match, so that offsets and line numbers stay."""
    return pattern.sub(lambda match: re.sub(r".", " ", match[0]), text)


def place(page: Path, text: str, offset: int) -> str:
    line = text.count("\n", 0, offset) + 1
    return f"{page.relative_to(SOURCE)}:{line}"


@functools.cache
def anchors(page: Path) -> set[str]:
    """As GitHub derives them from the headings."""
    found: set[str] = set()
    for heading in re.findall(r"^#+ (.*)", blanked(FENCED, page.read_text()), re.MULTILINE):
        stem = re.sub(r"[^\w\- ]", "", LINK.sub("", heading).strip().lower()).replace(" ", "-")
        anchor, repeats = stem, 0
        while anchor in found:
            repeats += 1
            anchor = f"{stem}-{repeats}"
        found.add(anchor)
    return found


def broken_links(page: Path) -> Iterator[str]:
    text = page.read_text()
    for link in LINK.finditer(blanked(CODE_SPAN, blanked(FENCED, text))):
        if re.match(r"\w+:", link[1]):
            continue
        path, _, anchor = link[1].partition("#")
        target = page.parent / path if path else page
        if not target.exists():
            yield f"{place(page, text, link.start())}: there is no {path}"
        elif anchor and target.suffix == ".md" and anchor not in anchors(target):
            yield f"{place(page, text, link.start())}: {target.name} has no heading for #{anchor}"


def command_lines(page: Path) -> Iterator[tuple[str, str]]:
    """The place and text of each, from code blocks and from code within a sentence."""
    text = page.read_text()
    prose = blanked(FENCED, text)
    shell = ("", "sh", "bash", "console")
    pieces = [(m.start(2), m[2]) for m in FENCED.finditer(text) if m[1] in shell]
    pieces += [(m.start(), m[0]) for m in INDENTED.finditer(prose)]
    pieces += [(m.start(1), m[1].replace("\n", " ")) for m in CODE_SPAN.finditer(prose)]
    for start, code in pieces:
        for match in INVOCATION.finditer(code):
            yield place(page, text, start + match.start(1)), match[1].replace("\\\n", " ")


@functools.cache
def usage(name: str) -> tuple[dict[str, bool], bool]:
    """Whether each option takes a value, and whether there are positional arguments."""
    text = opconform(*name.split(), "--help").stdout
    if f"Usage: opconform {name}" not in text:
        raise Mistake(f"there is no subcommand {name}")
    options = {}
    for names, rest in re.findall(r"^  (-\S+)(.*)", text, re.MULTILINE):
        takes_value = re.match(r" (?!Excludes:|Needs:)\S", rest) is not None
        options.update(dict.fromkeys(names.split(","), takes_value))
    return options, "\nPositionals:" in text


def parse(line: str) -> Command | None:
    """None for a line that names no particular subcommand."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words = []
    for word in lexer:
        if re.fullmatch(r"[&|;<>]+", word):
            break
        words.append(word)
    program, *words = words
    if program.endswith("nightly"):
        words = ["run", *words[words.index("--") + 1 :]] if "--" in words else []
    if not words or PLACEHOLDER.fullmatch(words[0]):
        return None

    command = Command("" if words[0].startswith("-") else words.pop(0))
    options, takes_positionals = usage(command.name)
    while words:
        word = words.pop(0)
        if re.match(r"\[?-", word):
            name, _, value = word.strip("[]").partition("=")
            if name not in options:
                raise Mistake(f"there is no option {name}")
            if options[name] and not value and words:
                value = words.pop(0)
            command.options.append((name, value))
        elif not takes_positionals and not PLACEHOLDER.fullmatch(word):
            raise Mistake(f"nothing takes the argument {word}")
        elif BUNDLED_PATH.fullmatch(word) and not (SOURCE / word).exists():
            raise Mistake(f"there is no {word}")
        else:
            command.positionals.append(word)
    return command


def can_run(command: Command) -> bool:
    if command.name not in QUICK_COMMANDS | JUDGING_COMMANDS:
        return False
    names = {name for name, _ in command.options}
    values = [value for name, value in command.options if usage(command.name)[0][name]]
    own = [word for word in command.positionals if not BUNDLED_PATH.fullmatch(word)]
    plugins = {value.rpartition("=")[2] for value in command.values("--plugin")}
    takes_names = command.name in ("ops", "profile")
    return not (
        any(not word or PLACEHOLDER.fullmatch(word) for word in values + own)
        or any(re.search(r"[./]", word) for word in own + command.values("--profile", "--expect"))
        or (own and not takes_names)
        # A sentence that only names the command.
        or not (names or command.positionals or takes_names or command.name == "plugins")
        or names & NEEDS_THE_READERS_SETUP
        or plugins - PLAIN_PLUGINS
        or SLOW_TAGS & set(command.values("--tag"))
        or (platform.machine() != "x86_64" and any("isa=" in value for value in values))
    )


def require_trusted(*words: str) -> None:
    done = opconform(*words)
    # Several pages show a finding on purpose.
    if done.returncode not in (0, 1):
        output = (done.stdout[-500:] + done.stderr[-500:]).strip()
        raise Mistake(f"it exits with {done.returncode}:\n{output}")


def run(command: Command) -> None:
    words = [command.name, *command.arguments()]
    if command.name in JUDGING_COMMANDS and not command.values("--plugin"):
        words += ["--plugin", "cpu"]  # The default has opencl, which compiles for seconds.
    if command.name != "run":
        require_trusted(*words)
        return
    listed = opconform("list", *command.arguments(only=SELECTIONS))
    if listed.returncode != 0:
        raise Mistake(f"it selects no case: {listed.stderr.strip()}")
    shards = max(1, listed.stdout.count("\n") // CASES_IN_A_SHARD)
    # A shard may be empty, and then exits with 0.
    for shard in range(shards):
        with tempfile.TemporaryDirectory(dir=Path.cwd()) as out:
            require_trusted(*words, "--shard", f"{shard}/{shards}", "--out", out)
            if Path(out, "results.jsonl").stat().st_size > 0:
                return
    raise Mistake("it gives no result")


def check(line: str) -> tuple[bool, str]:
    """Whether it was run, and what is wrong with it."""
    try:
        command = parse(line)
        if command is None or not can_run(command):
            return False, ""
        run(command)
        return True, ""
    except (Mistake, ValueError) as mistake:
        return False, str(mistake)


def main() -> int:
    pages = [SOURCE / "README.md", *sorted(SOURCE.glob("docs/*.md"))]
    problems = [problem for page in pages for problem in broken_links(page)]
    shown = [each for page in pages for each in command_lines(page)]
    lines = sorted({line for _, line in shown})
    with ThreadPoolExecutor(2) as pool:
        outcomes = dict(zip(lines, pool.map(check, lines), strict=True))
    problems += [f"{at}: `{line}`: {outcomes[line][1]}" for at, line in shown if outcomes[line][1]]
    ran = sum(was_run for was_run, _ in outcomes.values())
    if ran == 0:
        problems.append("no command of the manual was run")
    print(f"{len(pages)} pages, {len(lines)} different commands, {ran} of them run")
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
