"""Exit statuses, and options that several commands share."""

import gc
import os
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from brainmine.core.errors import InputError
from brainmine.core.threads import THREAD_LIMITS

if TYPE_CHECKING:
    from brainmine.pipeline.run import Run

BAD_INPUT, SOME_FAILED, INTERRUPTED = 2, 3, 130
# With Python's 700, a short command searches its imports for garbage again and again.
OBJECTS_BETWEEN_COLLECTIONS = 100_000

ORDER_OF_USE = (
    *("demo", "init", "run", "status"),
    *("load", "parcellate", "connect", "mine", "fit", "report"),
    *("export", "predict", "links", "methods", "simulate", "schema", "completion"),
)

FOLDER = click.Path(file_okay=False, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

jobs = click.option(
    "-j",
    "--jobs",
    "workers",
    type=click.IntRange(1),
    metavar="N",
    help="Workers. By default the available cores, as far as memory allows.",
)


def execution(command: Any) -> Any:
    """The options that say where work runs. None of them changes a result."""
    wait = click.option(
        "--wait",
        type=click.FloatRange(0, min_open=True),
        metavar="SECONDS",
        help="Give up when the cluster has had no worker for this long. By default 60 for a "
        "scheduler's address, and 3600 for a job queue.",
    )
    cluster = click.option(
        "--cluster",
        metavar="slurm|pbs|sge|ADDRESS",
        help="Run on -j workers of a job queue, or on the dask scheduler at tcp://HOST:PORT.",
    )
    return jobs(cluster(wait(command)))


sharding = click.option(
    "--shard",
    metavar="I/N",
    help="Do the per-scan stages for part I (from 1) of N, beside the other parts. "
    "A run without it gathers them.",
)


def run_options(
    workers: int | None, cluster: str | None, wait: float | None, shard: str | None = None
) -> dict[str, Any]:
    """The arguments of a `Run` that those options ask for."""
    from brainmine.cli.display import progress, say
    from brainmine.pipeline.cluster import Cluster
    from brainmine.pipeline.shards import Shard

    if wait and not cluster:
        raise InputError("--wait needs --cluster.")
    if shard and cluster:
        raise InputError("--shard and --cluster are two ways to spread the work. Choose one.")
    tell = partial(say, dim=True, err=True)
    return {
        "workers": None if cluster else workers,
        "cluster": Cluster(cluster, workers, wait, tell) if cluster else None,
        "shard": Shard.parse(shard) if shard is not None else None,
        "progress": progress,
    }


def exit_if_failed(*runs: "Run") -> None:
    if any(run.failures for run in runs):
        sys.exit(SOME_FAILED)


class Brainmine(click.Group):
    """Lists commands in the order of use, and turns expected errors into one message."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(self.commands, key=ORDER_OF_USE.index)

    def invoke(self, ctx: click.Context) -> Any:
        # Work is spread over workers, so linear algebra must not start threads of its own.
        os.environ.update(dict.fromkeys(THREAD_LIMITS, "1"))
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
        try:
            return super().invoke(ctx)
        except InputError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(BAD_INPUT)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise click.ClickException(
                f"{error}. Finished work is kept; mend this and run again."
            ) from None
        except KeyboardInterrupt:
            click.echo("\nInterrupted. Finished work is kept; the same command resumes.", err=True)
            ctx.exit(INTERRUPTED)
