"""What the terminal shows."""

import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import click

from brainmine.pipeline.run import Run
from brainmine.pipeline.runner import Step
from brainmine.report.answer import answer, picking
from brainmine.report.results import AnalysisResult, read_analysis
from brainmine.report.standing import standing
from brainmine.report.verdicts import checks, mined_verdict
from brainmine.report.wording import LABELS, estimate, headline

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


def _scores(analysis: AnalysisResult) -> None:
    """A line for each model."""
    width = max(len(model.name) for model in analysis.models)
    for model in analysis.models:
        metrics, primary = model.summary, model.summary["primary"]
        parts = [f"{model.name:<{width}}", f"{LABELS[primary]} {estimate(metrics, primary)}"]
        parts += [f"p = {metrics['p_permutation']:.3g}"] if "p_permutation" in metrics else []
        found = standing(model)
        say(
            f"  {'  '.join(parts)}  {found.status}",
            fg=None if found.level == "finding" else "yellow",
        )
    say(f"  {picking(analysis)}", dim=True)


def _results(analysis: AnalysisResult) -> None:
    if not analysis.methods:
        return
    say(f"\n{analysis.name}: {answer(analysis).claim}", bold=True)
    for first in analysis.models[:1]:
        say(f"  {first.name}: {headline(first.summary)}")
        for sentence in (one for topic in checks(first).values() for one in topic):
            say(f"    {sentence.text}", fg="yellow" if sentence.warns else None)
    if len(analysis.models) > 1:
        _scores(analysis)
    for miner in analysis.mined:
        say(f"  {miner.name}: {mined_verdict(miner)}")


def outcome(run: Run) -> None:
    """What a run, or one shard of it, has done."""
    if run.shard:
        problems((), run.failures)
        scans = sum(len(source.included) for source in run.sources.values())
        say(f"Shard {run.shard}: {scans:,} scans done. Gather with a run without --shard.")
        return
    problems(run.notes, run.failures)
    if not any(step.computed for step in run.runner.steps):
        say(f"{_short(run.root)} is up to date.")
    for name, source in run.sources.items():
        summary = source.summary()
        say("{}: {included:,} included, {excluded:,} excluded; {size}".format(name, **summary))
    stages = {step.stage for step in run.runner.steps}
    for name in run.problems if stages & {"mine", "fit"} else ():
        _results(read_analysis(run.root, name))
    if run.report:
        say(f"\nReport: {_short(run.report)}")
