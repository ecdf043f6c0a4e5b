"""Damaged inputs for the parsers of tables, workbooks, study files, patterns and graph databases.

`python -m tests.fuzzing 5000` tries that many of each, under caps on time and memory.
"""

import faulthandler
import io
import resource
import sys
from contextlib import suppress
from datetime import datetime
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from brainmine.core.errors import InputError
from brainmine.formats.graphs import read_graphs
from brainmine.formats.tables import read_table
from brainmine.pipeline import patterns
from brainmine.pipeline.columns import encode_columns
from brainmine.pipeline.keys.views import ViewSettings
from brainmine.pipeline.participants import Roster
from brainmine.pipeline.sources.databases import encode
from brainmine.pipeline.study import Analysis, Participants, Study
from brainmine.pipeline.study_file import read_study, study_text

SECONDS, EXTRA_BYTES = 60, 2 << 30
TABLE = 'participant_id,group,score\n007,a,1.5\n008,"b",\n009,a,-2\n010,b,3\n'
STUDY = """\
participants: {file: p.tsv, keep: {age: {above: 3}}}
views:
  v: &v {timeseries: "{id}.npy", denoise: {band: [0.01, 0.1]}}
  w: {<<: *v, atlas: a.nii}
analyses:
  a:
    target: x
    models: [ridge, {method: svm, views: v}]
"""
GRAPHS = {
    "g.txt": "t # 0 1\nv 0 C\nv 1 N\ne 0 1 s\nt # 1 0\nv 0 C\nt # -1\n",
    "g.nel": "n 1 C\nn 2 N\ne 1 2 s\ng one\nx 1\n",
    "g.graphml": '<?xml version="1.0" encoding="utf-8"?>'
    '<graphml xmlns="http://graphml.graphdrawing.org/xmlns"><key id="k" for="node" '
    'attr.name="label" attr.type="int"><default>1</default></key><graph edgedefault="undirected">'
    '<node id="a"><data key="k">2</data></node><node id="b"/><edge source="a" target="b"/>'
    "</graph></graphml>",
    "G_A.txt": "1, 2\n2, 1\n",
    "G_graph_indicator.txt": "1\n1\n2\n",
    "G_node_labels.txt": "0\n1\n0\n",
}
WORDS = [
    *",;\t\n\r\"' #*&!{}[]:-.<>/\\~?0\0\ufeff²é",
    *("", "1e999", "nan", "-9999", "9" * 5000, "1,234", "#REF!", "{id}", "{1}", "../", "null"),
    *('"\\U99999999"', "<<: ", "*v", "t # ", "<default/>", ' yfiles.foldertype="group"'),
]


def damaged(text):
    """The text with a few stretches replaced."""
    edit = st.tuples(st.integers(0, len(text)), st.integers(0, 6), st.sampled_from(WORDS))

    def apply(edits):
        changed = text
        for at, length, word in edits:
            changed = changed[:at] + word + changed[at + length :]
        return changed

    return st.lists(edit, min_size=1, max_size=4).map(apply)


def use_table(path):
    table = read_table(path)
    for name in table.header[:5]:
        with suppress(InputError):
            assert len(encode_columns(table, [name]).values) == len(table)
    Roster(Participants(file="p"), [path, path], ["group"], True)


def tables(folder, draw):
    text = draw(damaged(TABLE) | st.lists(st.sampled_from(WORDS)).map("".join))
    (folder / "a.csv").write_bytes(text.encode() + draw(st.sampled_from([b"", b"", b"\xff"])))
    use_table(folder / "a.csv")


@cache
def workbook_parts():
    book = Workbook()
    for row in (
        ["participant_id", "group", "score"],
        [7, "a", "=A2"],
        [8, datetime(2020, 1, 2), 1],
    ):
        book.active.append(row)
    book.active.merge_cells("B3:B4")
    book.properties.created = datetime(2020, 1, 1)
    book.save(buffer := io.BytesIO())
    with ZipFile(buffer) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def workbooks(folder, draw):
    parts = workbook_parts()
    chosen = draw(st.sampled_from(["xl/worksheets/sheet1.xml", "xl/workbook.xml", "xl/styles.xml"]))
    pieces = parts[chosen].split('"')  # changing an attribute's value keeps the XML whole
    at = 1 + 2 * draw(st.integers(0, len(pieces) // 2 - 1))
    pieces[at] = draw(st.sampled_from([*WORDS, "A:A", "B1:B99999999", "XFD9", "s", "d", "b", "-1"]))
    text = draw(st.just('"'.join(pieces)) | damaged(parts[chosen]))
    with ZipFile(folder / "a.xlsx", "w") as archive:
        for name, content in (parts | {chosen: text}).items():
            archive.writestr(name, content)
    use_table(folder / "a.xlsx")


NAMES = st.sampled_from(
    [*(key for keys in (Study, Analysis, ViewSettings) for key in keys.model_fields), "method"]
)
VALUES = st.recursive(
    st.sampled_from([None, 1, -1, 0.5, "v", "ridge", "~x/y", "{id}", "", "none"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(NAMES | st.none(), inner, max_size=3)
    ),
    max_leaves=6,
)


def studies(folder, draw):
    keys = yaml.safe_load(STUDY)
    places = [keys, keys["views"]["v"], keys["analyses"]["a"], keys["analyses"]["a"]["models"][1]]
    for at, name, value in draw(st.lists(st.tuples(st.integers(0, 3), NAMES, VALUES), max_size=3)):
        places[at][name] = value
    text = draw(st.just(yaml.safe_dump(keys, sort_keys=False)) | damaged(STUDY))
    (folder / "s.yaml").write_text(text, encoding="utf-8")
    try:
        assert study_text(read_study(folder / "s.yaml")[0])
    except InputError as error:
        assert "s.yaml" in str(error)


def paths(folder, draw):
    (folder / "sub-1").mkdir()
    for name in ("sub-1/sub-1_run-1.npy", "a" * 250, "_" * 250, "[1].npy"):
        (folder / name).touch()
    words = [
        "{id}",
        "{run}",
        "{a}{b}",
        "*",
        "a",
        "_",
        "sub-",
        "/",
        "[1]",
        ".npy",
        "{1}",
        "{²}",
        "{",
    ]
    pattern = "./" + "".join(draw(st.lists(st.sampled_from(words), max_size=30)))
    fixed = draw(st.sampled_from([{}, {"id": "1"}, {"id": "["}]))
    assert all(path.exists() for path, _ in patterns.find(folder, pattern, fixed))
    assert patterns.explain_no_match(folder, pattern)


def databases(folder, draw):
    chosen = draw(st.sampled_from(list(GRAPHS)))
    for name, text in (GRAPHS | {chosen: draw(damaged(GRAPHS[chosen]))}).items():
        (folder / name).write_text(text, encoding="utf-8")
    records = read_graphs(folder if chosen.startswith("G") else folder / chosen)
    assert len(encode(records)) == len(records)


PARSERS = (tables, workbooks, studies, paths, databases)


def fuzz(parser, examples):
    """Any end but a result or an InputError raises, and a hang ends the process."""

    @settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(st.data())
    def attempt(data):
        faulthandler.dump_traceback_later(SECONDS, exit=True)
        with TemporaryDirectory() as folder, suppress(InputError):
            parser(Path(folder), data.draw)

    try:
        attempt()
    finally:
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    if sys.platform == "linux":
        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + EXTRA_BYTES,) * 2)
    for parser in PARSERS:
        if parser.__name__ in sys.argv[2:] or not sys.argv[2:]:
            fuzz(parser, int(sys.argv[1]))
            print(parser.__name__)
