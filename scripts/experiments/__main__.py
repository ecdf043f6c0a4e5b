"""Run the experiments. One that has finished on this code and these configs is not run again."""

import json
from hashlib import sha256

from scripts.common import CONFIGS, ROOT, RUNS, chosen_modules, markdown, publish

sources = [*ROOT.glob("brainmine/**/*.py"), *ROOT.glob("scripts/**/*.py"), *CONFIGS.rglob("*.yaml")]
code = sha256(b"".join(path.read_bytes() for path in sorted(sources))).hexdigest()[:12]
(folder := RUNS / "tables").mkdir(parents=True, exist_ok=True)
for module in chosen_modules(__package__):
    kept = folder / f"{module.__name__.split('.')[-1]}-{code}.json"
    if not kept.is_file():
        kept.write_text(json.dumps({n: markdown(rows) for n, rows in module.tables().items()}))
    for name, table in json.loads(kept.read_text()).items():
        publish(name, table)
