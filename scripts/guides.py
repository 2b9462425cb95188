"""Types the commands of the README and the guides into a shell, and compares what they print with the page.

    guides.py [--update] [PAGE...]

`make test-guides` sets up what they need, and runs this. With --update, a page gets the output that was printed.

In a `console` block, a line that starts with `$ ` is a command, and the lines up to the next command are its standard
output and standard error. A command must succeed, unless the next one is `echo $?`. Each page has one shell, which
starts beside a fresh copy of `examples/`. A guide's blocks of source code must be excerpts of the files there.
"""

from __future__ import annotations

import argparse
import difflib
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
GUIDES = ROOT / "docs" / "guides"
BLOCK = re.compile(r"^```(\w*).*\n((?:.*\n)*?)```$", re.MULTILINE)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
SOURCE_LANGUAGES = {"cpp", "python", "rust", "yaml", "make"}
# It is there only to turn a hang into a failure.
TIME_LIMIT = 600

# The shell prints this and the status after each command, and leaves `$?` as it was.
MARK = "\x1e"
AFTER_COMMAND = f'status=$?; echo "{MARK}$status"; (exit $status)'

# What differs between runs or machines. Everything else must be the same, apart from the width of a gap.
VARYING = [
    (r"\b(upload|wait|run|download|total|in) \d[\d.]* ?m?s\b", r"\1 MEASURED TIME"),
    (r"\b\d{4}-\d\d-\d\dT[\d:]+Z +\S+", "TIME AND USER"),
    (r"\b\d[\d.]* events/s", "RATE"),
    (r"\S*/xclhost-run-\w+", "RUN DIRECTORY"),
    # The machine's own OpenCL devices, in the table of `xclhost devices` and in a sentence.
    (r"^(cpu|gpu) \d+ .*\n", ""),
    (r"\b(cpu|gpu) \d+( \(.*\))?", "DEVICE"),
    (r"(?<=\S) +", " "),
]
# An image's hash, its uuid or the start of that. They depend on the compiler, so it only counts which are equal.
HASH = re.compile(r"\b([0-9a-f]{8})([0-9a-f]{56}|(-[0-9a-f]{4}){3}-[0-9a-f]{12})?\b")


@dataclass
class Command:
    text: str
    shown: str
    # Where `shown` starts in the page.
    position: int


def comparable(output: str) -> str:
    for pattern, name in VARYING:
        output = re.sub(pattern, name, output, flags=re.MULTILINE)
    numbers: dict[str, int] = {}
    return HASH.sub(lambda found: f"HASH {numbers.setdefault(found[1], len(numbers))}", output)


def commands_in(text: str) -> list[Command]:
    return [
        Command(found[1], found[2], found.start(2))
        for block in BLOCK.finditer(text)
        if block[1] == "console"
        for found in COMMAND.finditer(text, *block.span(2))
    ]


def example_files() -> list[Path]:
    """The files of `examples/`, without what has been built there."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "examples"]
    return [Path(name) for name in subprocess.check_output(command, cwd=ROOT, text=True).split("\0") if name]


def stray_sources(text: str) -> list[str]:
    """The blocks of source code that are in no example. Indentation does not count."""

    def flush_left(code: str) -> str:
        return re.sub(r"^[ \t]+", "", code, flags=re.MULTILINE)

    sources = [flush_left((ROOT / path).read_text()) for path in example_files()]
    blocks = [block[2] for block in BLOCK.finditer(text) if block[1] in SOURCE_LANGUAGES]
    return [code for code in blocks if not any(flush_left(code) in source for source in sources)]


def type_into_shell(commands: list[Command]) -> list[tuple[str, int]]:
    """The output and status of each command that ended."""
    # Below the checkout, cargo finds the workspace and what it has built.
    (ROOT / "target").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="guide-", dir=ROOT / "target") as directory:
        for path in example_files():
            Path(directory, path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / path, Path(directory, path))
        # The commands come on standard input, so that one which starts a shell gets those that follow it.
        script = "".join(f"{command.text}\n{AFTER_COMMAND}\n" for command in commands)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(["bash"], cwd=directory, encoding="utf-8", start_new_session=True, **pipes) as shell:
            try:
                printed = shell.communicate(script, timeout=TIME_LIMIT)[0]
            except subprocess.TimeoutExpired:
                os.killpg(shell.pid, signal.SIGTERM)
                printed = shell.communicate()[0]
    printed = re.sub(r" +$", "", printed.replace(directory, "/home/me/xclhost"), flags=re.MULTILINE)
    # A slow machine says that a build is still going on.
    printed = re.sub(r"^xclhost: still .*\n", "", printed, flags=re.MULTILINE)
    return [(output, int(status)) for output, status in re.findall(f"(.*?){MARK}(\\d+)\n", printed, re.DOTALL)]


def check(page: Path, update: bool) -> bool:
    """Prints what is wrong with a page, and says whether it passed."""
    started, text = time.monotonic(), page.read_text()
    commands = commands_in(text)
    results = type_into_shell(commands)
    problems = [] if commands else ["there is no command to run"]
    if page.parent == GUIDES:
        problems += [f"this is in no file of examples/:\n{code}" for code in stray_sources(text)]
    if len(results) < len(commands):
        problems.append(f"$ {commands[len(results)].text}\nnever ended, or ended the shell")

    differences = []
    following = [command.text for command in commands[1:]] + [""]
    for command, (output, status), next_text in zip(commands, results, following):
        if status != 0 and next_text != "echo $?":
            problems.append(f"$ {command.text}\n{output}failed with status {status}")
        elif comparable(output) != comparable(command.shown):
            lines = difflib.unified_diff(command.shown.splitlines(True), output.splitlines(True), "shown", "printed")
            differences.append(f"$ {command.text}\n{''.join(lines)}If that is right, run `make test-guides UPDATE=1`.")

    if update and differences and not problems:
        # Every output is replaced, so that the page's hashes and dates are those of one run.
        for command, (output, _) in reversed(list(zip(commands, results))):
            text = text[: command.position] + output + text[command.position + len(command.shown) :]
        page.write_text(text)
    else:
        problems += differences

    verdict = "FAILED" if problems else "updated" if differences else "ok"
    summary = f"{os.path.relpath(page)}: {verdict} ({len(commands)} commands, {time.monotonic() - started:.0f} s)"
    print("\n\n".join([summary, *problems]), flush=True)
    return not problems


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--update", action="store_true", help="write what is printed into the pages")
    parser.add_argument("pages", nargs="*", type=Path, help="by default, the README and every guide")
    arguments = parser.parse_args()
    pages = [page.resolve() for page in arguments.pages] or [ROOT / "README.md", *sorted(GUIDES.glob("*.md"))]
    with ThreadPoolExecutor(2) as pool:
        return 0 if all(list(pool.map(lambda page: check(page, arguments.update), pages))) else 1


if __name__ == "__main__":
    sys.exit(main())
