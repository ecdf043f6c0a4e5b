"""What benchmarks and experiments share."""

import os
import pkgutil
import re
import sys
from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path
from types import ModuleType

ROOT = Path(__file__).resolve().parents[1]
DATA, CONFIGS, RUNS = ROOT / "data", ROOT / "configs", ROOT / "runs"
ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def chosen_modules(package: str) -> list[ModuleType]:
    """The modules of a package: all, or those named on the command line."""
    os.environ.update(ONE_THREAD)
    names = [
        m.name for m in pkgutil.iter_modules(import_module(package).__path__) if m.name[0] != "_"
    ]
    if unknown := set(sys.argv[1:]) - set(names):
        sys.exit(f"Unknown: {', '.join(unknown)}. Choose from: {', '.join(names)}.")
    return [import_module(f"{package}.{name}") for name in sys.argv[1:] or names]


def peak_megabytes() -> float:
    """Of this process alone, on Linux; `getrusage` would count its parent's peak too."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def on_all_cores(function: Callable, arguments: Iterable[tuple]) -> list:
    from joblib import Parallel, delayed  # not before the threads are limited

    return Parallel(-1)(delayed(function)(*each) for each in arguments)


def markdown(rows: list[dict]) -> str:
    """A table, with fractions to three places."""
    header = list(dict.fromkeys(key for row in rows for key in row))
    cells = [
        [f"{v:.3f}" if isinstance(v := row.get(k, ""), float) else str(v) for k in header]
        for row in rows
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in (header, ["---"] * len(header), *cells))


def publish(name: str, table: str) -> None:
    """Print a table, and put it between `<!-- table: name -->` and `<!-- end -->` in docs/."""
    print(f"\n{name}\n{table}", flush=True)
    block = re.compile(rf"(<!-- table: {re.escape(name)} -->\n).*?(<!-- end -->)", re.DOTALL)
    for page in (ROOT / "docs").rglob("*.md"):
        text, count = block.subn(lambda found: f"{found[1]}{table}\n{found[2]}", page.read_text())
        if count:
            page.write_text(text)
