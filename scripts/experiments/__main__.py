"""Run the experiments. One that has finished on this code and these configs is not run again."""

import json
import sys
from hashlib import sha256

from brainmine.core.errors import InputError
from scripts.common import ROOT, RUNS, chosen_modules, markdown, publish

patterns = "brainmine/**/*.py", "scripts/*.py", "scripts/experiments/*.py", "configs/**/*.yaml"
sources = [path for pattern in patterns for path in ROOT.glob(pattern)]
code = sha256(b"".join(path.read_bytes() for path in sorted(sources))).hexdigest()[:12]
(folder := RUNS / "tables").mkdir(parents=True, exist_ok=True)
stopped = []
for module in chosen_modules(__package__):
    kept = folder / f"{module.__name__.split('.')[-1]}-{code}.json"
    if not kept.is_file():
        try:
            tables = module.tables()
        except (InputError, FileNotFoundError) as error:  # some data sets must be got by hand
            stopped.append(f"{module.__name__}: {error}")
            continue
        kept.write_text(json.dumps({name: markdown(rows) for name, rows in tables.items()}))
    for name, table in json.loads(kept.read_text()).items():
        publish(name, table)
if stopped:
    sys.exit("\n".join([*stopped, "The others ran. data/README.md says where to get each set."]))
