"""Write the reference pages from the typed keys and the registry."""

from pathlib import Path

from brainmine.core.settings import Settings
from brainmine.evaluation.splits import Validation
from brainmine.methods.registry import REGISTRY
from brainmine.methods.techniques import TECHNIQUES
from brainmine.pipeline.keys import atlases, views
from brainmine.pipeline.study import Adjustment, Analysis, MethodSettings, Participants, Study
from brainmine.pipeline.study_file import SCHEMA_FILE
from scripts.common import ROOT, markdown
from scripts.schema import schema_text

GENERATED = "<!-- Written by `make docs` from the definitions in the code. -->\n\n"


def keys(settings: type[Settings], skip: tuple[str, ...] = ()) -> str:
    rows = []
    for name, field in settings.model_fields.items():
        default = field.default if isinstance(field.default, str | int | float) else ""
        default = str(default).lower() if isinstance(default, bool) else str(default)
        if name not in skip:
            meaning = " ".join(field.description.split()).replace("|", "\\|")
            rows.append(
                {
                    "Key": f"`{name}`",
                    "Default": "required" if field.is_required() else default,
                    "Meaning": meaning,
                }
            )
    return markdown(rows) if rows else ""


def study_page() -> str:
    sources = [
        {"Source": f"`{name}`", "Its keys": ", ".join(f"`{k}`" for k in sorted(own))}
        for name, own in views.SOURCE_KEYS.items()
    ]
    sections = {
        "Top level": keys(Study),
        "`participants`": keys(Participants),
        "Each of `views`": f"A view has one source, and its keys.\n\n{markdown(sources)}",
        "View keys of `load`": keys(views.Loading),
        "View keys of `parcellate`": keys(views.Parcellation),
        "`atlas`": keys(atlases.AtlasFiles),
        "`denoise`": keys(views.Denoise),
        "View keys of `connect`": keys(views.Connection),
        "Each of `analyses`": keys(Analysis, tuple(Adjustment.model_fields)),
        "Analysis keys that a method may override": keys(Adjustment),
        "`cv`": keys(Validation),
        "Each of `models` and `mine`": keys(MethodSettings, tuple(Adjustment.model_fields))
        + "\n\nOther keys are [the method's parameters](methods.md).",
    }
    head = (
        "# Study file\n\nEvery path is relative to the study file. A list of one item may be "
        "written bare. An unknown key is an error.\nA stage command takes its stage's keys as "
        "options (`brainmine connect --help`) and records them in `RUN/study.yaml`.\n"
    )
    return head + "".join(f"\n## {title}\n\n{body}\n" for title, body in sections.items())


def methods_page() -> str:
    page = (
        "# Methods\n\n`brainmine methods NAME` prints the same. A model of single targets also "
        "takes\nseveral, by fitting each on its own.\n"
    )
    for entry in REGISTRY.values():
        facts = {
            "Goes under": entry.under,
            "Views": ", ".join(entry.views),
            "Targets": ", ".join(entry.targets),
            "Also takes": ", ".join(entry.tolerates),
            "Source": entry.citation,
            "Departures": entry.departures,
        }
        lines = "".join(f"- {name}: {text}\n" for name, text in facts.items() if text)
        page += f"\n## `{entry.name}`\n\n{entry.summary[0].upper()}{entry.summary[1:]}.\n\n{lines}"
        page += f"\n{table}\n" if (table := keys(entry.method)) else ""
    others = [
        {"Name": f"`{one.name}`", "What it is": one.summary, "To use it": one.usage}
        for one in TECHNIQUES
    ]
    return page + (
        "\n## Asked for by a key or a command\n\nThese names do not go under `models` or `mine`."
        f"\n\n{markdown(others)}\n"
    )


def pages() -> dict[Path, str]:
    return {
        SCHEMA_FILE: schema_text(),
        ROOT / "docs/study-file.md": GENERATED + study_page(),
        ROOT / "docs/methods.md": GENERATED + methods_page(),
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
