"""Deciding which units are stale, and running those."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from brainmine.formats.output import encode, write_bytes
from brainmine.pipeline.fingerprints import Fingerprints
from brainmine.pipeline.folder import check_lease, lease_of
from brainmine.pipeline.units import (
    RECORDS,
    Record,
    Unit,
    attempt,
    perform,
    read_record,
    remove_unit,
    why_stale,
)

if TYPE_CHECKING:
    from brainmine.pipeline.cluster import Cluster

SMALL_BATCH = 16
DELETING_THREADS = 8
"""Deleting a file waits for the disk, not for a core."""
LOCAL_STAGES = ("load", "report")
"""Too brief to wait in a cluster's queue for."""


@dataclass
class Step:
    """How one step of a stage stands."""

    stage: str
    label: str
    done: int = 0
    computed: int = 0
    failed: int = 0
    stale: Counter[str] = field(default_factory=Counter)
    """Units that had, or have, to run, by the reason."""


Progress = Callable[[Step, Iterator[int]], Iterable[int]]
"""Wraps the counts of units as they finish, to show them."""


@dataclass(frozen=True)
class Batch:
    """Units that one worker runs in turn, because they share work."""

    units: Sequence[Unit]
    shared: dict | None = None
    """That work; emptied afterwards."""


def _perform_batch(
    root: Path, batch: Batch, permit: Callable[[], None] | None
) -> dict[str, Record]:
    """Without a `permit`, the units run but nothing is written."""

    def run(unit: Unit) -> Record:
        if permit:
            return perform(root, unit, permit)
        result, error = attempt(unit)
        return Record(unit.inputs, {}, result.info, error)

    try:
        return {unit.name: run(unit) for unit in batch.units}
    finally:
        if batch.shared:
            batch.shared.clear()


class Runner:
    """Completes units in a run folder. While `dry`, it only looks, and changes nothing."""

    def __init__(
        self,
        root: Path,
        workers: int | None,
        dry: bool,
        progress: Progress | None = None,
        cluster: "Cluster | None" = None,
        shard: str = "",
    ) -> None:
        self.root, self.workers, self.dry, self.cluster = root, workers, dry, cluster
        self.progress: Progress = progress or (lambda step, counts: counts)
        self.stage = "load"
        self.steps: list[Step] = []
        self.before_work: Callable[[], None] | None = None
        """Called once, before the first work that may be long."""
        self.shard = shard
        """Its name, if others work in the folder too. A shard deletes nothing."""
        self.inputs = Fingerprints(root, shard)

    def fingerprints(self, paths: Iterable[Path]) -> dict[Path, str]:
        """Each file's content hash, which is read again only if the file was touched."""
        return self.inputs.of(paths, self.workers or 4, self.remember_inputs)

    def remember_inputs(self) -> None:
        if not self.dry:
            self.inputs.store(self.save)

    def save(self, name: str, content: Any) -> None:
        """Write a file that belongs to no unit, unless it is already so."""
        path, encoded = self.root / name, encode(name, content)
        if not self.dry and not (path.is_file() and path.read_bytes() == encoded):
            check_lease(lease_of(self.root))
            write_bytes(path, encoded)

    def complete(
        self,
        label: str,
        work: Sequence[Unit | Batch],
        *,
        even_if_dry: bool = False,
        bytes_each: int = 0,
        serial: bool = False,
    ) -> dict[str, Record]:
        """Records by unit name. A dry run lacks those of stale units.

        Failed units are tried again, since the cause may have been outside their inputs.
        """
        step, records, pending = Step(self.stage, label), {}, []
        runs = even_if_dry or not self.dry
        for item in work:
            batch, stale = Batch([item]) if isinstance(item, Unit) else item, []
            for unit in batch.units:
                record = read_record(self.root, unit.name)
                reason = why_stale(self.root, unit, record)
                if record and not reason:
                    records[unit.name] = record
                if reason or (record and record.error and not self.dry):
                    step.stale[reason or "failed before"] += 1
                    stale.append(unit)
            if stale:
                pending.append(Batch(stale, batch.shared))

        def finish() -> Iterator[int]:
            for finished in self._run(pending, bytes_each, serial):
                records.update(finished)
                yield len(finished)

        if runs and pending:
            if self.before_work and not even_if_dry:
                first, self.before_work = self.before_work, None
                first()
            count = sum(self.progress(step, finish()))
            step.computed = 0 if self.dry else count
        step.failed = sum(bool(record.error) for record in records.values())
        step.done = len(records) - step.failed
        if work:
            self.steps.append(step)
        return records

    def require(self, label: str, units: Sequence[Unit], serial: bool = False) -> None:
        """Complete units that later work cannot do without."""
        for record in self.complete(label, units, serial=serial).values():
            if record.error and not self.dry:
                raise RuntimeError(f"{label}: {record.info.get('traceback', record.error)}")

    def _run(
        self, batches: list[Batch], bytes_each: int, serial: bool
    ) -> Iterator[dict[str, Record]]:
        from brainmine.pipeline import parallel  # not needed when all is done

        lease = lease_of(self.root)
        permit: Callable[[], None] | None = None if self.dry else partial(check_lease, lease)
        if self.cluster and permit and not (serial or self.stage in LOCAL_STAGES):
            workers, permit = self.cluster.open(self.root), self.cluster.permit(permit)
            shared = [lease or self.root, *self.inputs.landmarks]
            spread: Callable = partial(self.cluster.spread, shared=shared)
        else:
            workers = 1 if serial else self.workers or parallel.default_workers(bytes_each)
            spread = partial(
                parallel.spread, workers=min(workers, len(batches)), bytes_each=bytes_each
            )
        if all(len(batch.units) == 1 and batch.shared is None for batch in batches):
            size = max(1, min(SMALL_BATCH, len(batches) // (20 * workers)))
            units = [batch.units[0] for batch in batches]
            batches = [Batch(units[at : at + size]) for at in range(0, len(units), size)]
        return spread([partial(_perform_batch, self.root, batch, permit) for batch in batches])

    def sweep(self, folder: str, wanted: Iterable[Unit]) -> None:
        """Delete what other units of a folder wrote, such as the graph of a scan now excluded."""
        directory = self.root / RECORDS / folder
        if self.dry or self.shard or not directory.is_dir():
            return
        found = {
            f"{folder}/{entry.name[:-5]}"
            for entry in os.scandir(directory)
            if entry.name.endswith(".json")
        }
        with ThreadPoolExecutor(DELETING_THREADS) as pool:
            list(pool.map(partial(remove_unit, self.root), found - {unit.name for unit in wanted}))

    def postpone(self, label: str, cause: str = "an earlier step") -> None:
        """Note a step that a dry run cannot judge, because its inputs are not made yet."""
        self.steps.append(Step(self.stage, label, stale=Counter({f"waits for {cause}": 1})))

    @property
    def is_behind(self) -> bool:
        """Whether a dry run has met work that is still to do."""
        return self.dry and any(step.stale for step in self.steps)
