"""What the terminal shows."""

import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import click

from brainmine.cli.common import SOME_FAILED
from brainmine.pipeline.run import Run
from brainmine.pipeline.runner import Step
from brainmine.report.results import read_analysis
from brainmine.report.wording import mined_verdict, model_verdict

MOST_FAILURES = 10


def say(text: str = "", **style: object) -> None:
    """Print, with any control characters in users' names made harmless."""
    click.secho("".join(c if c.isprintable() or c == "\n" else "?" for c in text), **style)  # type: ignore[arg-type]


def progress(step: Step, counts: Iterator[int]) -> Iterator[int]:
    """A bar while a step runs on a terminal, and one line when it ends."""
    total, start, title = step.stale.total(), time.monotonic(), f"{step.stage:<10} {step.label}"
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(title, total=total)
            for count in counts:
                bar.advance(task, count)
                yield count
    else:
        yield from counts
    say(f"{title}: {total} computed in {time.monotonic() - start:.1f} s", dim=True, err=True)


def steps(run: Run) -> None:
    """What is done, stale or failed."""
    say(_short(run.root), bold=True)
    for step in run.runner.steps:
        parts = [
            f"{count} {word}"
            for word, count in (("done", step.done), ("failed", step.failed))
            if count
        ]
        for reason, count in step.stale.items():
            parts.append(
                f"stale: {reason}" if reason.startswith("waits") else f"{count} stale ({reason})"
            )
        colour = "red" if step.failed else "yellow" if step.stale else None
        say(f"  {step.stage:<10} {step.label:<36} {', '.join(parts)}", fg=colour)
    problems((), run.failures)


def problems(notes: Iterable[str], failures: Mapping[str, str]) -> None:
    for note in notes:
        say(f"Note: {note}", fg="yellow", err=True)
    for name, reason in list(failures.items())[:MOST_FAILURES]:
        say(f"Failed: {name}: {reason}", fg="red", err=True)
    if len(failures) > MOST_FAILURES:
        say(
            f"Failed: {len(failures) - MOST_FAILURES} more; samples.tsv has every reason.",
            fg="red",
            err=True,
        )


def _short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def outcome(run: Run) -> None:
    problems(run.notes, run.failures)
    if not any(step.computed for step in run.runner.steps):
        say(f"{_short(run.root)} is up to date.")
    for name, source in run.sources.items():
        summary = source.summary()
        say("{}: {included:,} included, {excluded:,} excluded; {size}".format(name, **summary))
    stages = {step.stage for step in run.runner.steps}
    for name in run.problems if stages & {"mine", "fit"} else ():
        analysis = read_analysis(run.root, name)
        for result in analysis.mined:
            say(f"\n{name} / {result.name}", bold=True)
            say(f"  {mined_verdict(result)}")
        for result in analysis.models if "fit" in stages else ():
            say(f"\n{name} / {result.name}", bold=True)
            for sentence in model_verdict(result):
                say(f"  {sentence.text}", fg="yellow" if sentence.warns else None)
    if run.report:
        say(f"\nReport: {_short(run.report)}")


def finish(runs: Sequence[Run]) -> None:
    for run in runs:
        outcome(run)
    if any(run.failures for run in runs):
        sys.exit(SOME_FAILED)
