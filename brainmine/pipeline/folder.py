"""Owning a run folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from brainmine.core.errors import InputError
from brainmine.formats.output import PARTIAL, read_json, write
from brainmine.pipeline.study import Study
from brainmine.pipeline.units import INTERNAL

FORMAT = 1
STUDY_FILE = "study.yaml"
MARKER = f"{INTERNAL}/format.json"
RETIRED = "retired"
OWN = (INTERNAL, RETIRED, "views", "analyses", "report", "samples.tsv", "cohort.json")
"""What brainmine may write or replace in a run folder, besides the study file."""


def is_run(root: Path) -> bool:
    return (root / MARKER).is_file()


def check_folder(root: Path, study_file: Path | None) -> None:
    """Refuse a folder with someone else's files in it, or one from a later brainmine."""
    if is_run(root):
        if (found := read_json(root / MARKER)["format"]) > FORMAT:
            raise InputError(
                f"{root} has format {found}, from a later brainmine. Upgrade brainmine."
            )
    elif root.exists():
        ours = {root / INTERNAL, study_file.resolve() if study_file else None}
        if not root.is_dir() or any(path not in ours for path in root.iterdir()):
            raise InputError(
                f"{root} is not empty, and brainmine did not make it. Choose a new or empty "
                "folder as the output."
            )


def check_input(root: Path, path: Path) -> None:
    """Refuse an input that a run could overwrite."""
    text, inside = str(path), f"{root}/"
    if text.startswith(inside) and text.removeprefix(inside).split("/")[0] in OWN:
        raise InputError(f"{path} is an input, but brainmine writes there. Move it, or the output.")


@contextmanager
def claim(root: Path) -> Iterator[None]:
    """Be the folder's only coordinator. The lock ends with the process, however that ends."""
    from filelock import FileLock, Timeout

    try:
        (root / INTERNAL).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot create {root}: {error.strerror}. Choose another output."
        ) from None
    lock, unfinished = FileLock(root / INTERNAL / "lock"), root / INTERNAL / "unfinished"
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"another brainmine is working in {root}. Wait for it to end.") from None
    try:
        if not is_run(root):
            write(root / MARKER, {"format": FORMAT})
        if unfinished.exists():
            for path in root.rglob(f".*{PARTIAL}"):
                path.unlink()
        unfinished.touch()
        yield
        unfinished.unlink()
    finally:
        lock.release()


def retire(root: Path, study: Study) -> None:
    """Move what the study no longer names to `retired/`, and back what it names again."""

    def arrange(parent: str, wanted: set[str]) -> None:
        def aside(name: str) -> Path:
            return root / RETIRED / f"{parent}/{name}".replace("/", "@")

        for path in list((root / parent).glob("*/")):
            if path.name not in wanted and not aside(path.name).exists():
                (root / RETIRED).mkdir(exist_ok=True)
                path.rename(aside(path.name))
        for name in wanted:
            if aside(name).exists() and not (root / parent / name).exists():
                (root / parent).mkdir(parents=True, exist_ok=True)
                aside(name).rename(root / parent / name)

    arrange("views", set(study.views))
    arrange("analyses", set(study.analyses))
    for name, analysis in study.analyses.items():
        arrange(f"analyses/{name}/models", {model.name for model in analysis.models})
        arrange(f"analyses/{name}/mined", {miner.name for miner in analysis.mine})
