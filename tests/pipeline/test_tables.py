"""Tables and IDs as people keep them, through whole runs."""

import gzip
import time

import numpy as np
import pandas as pd
import pytest

from brainmine.core.errors import InputError
from brainmine.formats.output import encode
from brainmine.formats.tables import read_table
from brainmine.pipeline import patterns
from brainmine.pipeline.identifiers import near_matches, strays, unmatched
from brainmine.pipeline.participants import Roster
from brainmine.pipeline.samples import Samples
from brainmine.pipeline.study import Participants
from brainmine.pipeline.targets import in_time
from tests.studies import cli, edit_people, metrics, results, run, study, table

TABLE_ONLY = {"anatomy": {"table": "measures.csv"}}
USED = {"views": TABLE_ONLY, "site": "site", "confounds": ["age", "sex"], "positive": "patient"}


def analysed(root):
    return {name: content for name, content in results(root).items() if "analyses" in name}


def test_workbooks_give_the_clean_files_results(lab):
    expected = analysed(run(study(lab, "clean", **USED)).root)
    with pd.ExcelWriter(lab / "all.xlsx") as book:
        table(lab / "people.tsv").to_excel(book, sheet_name="People", index=False, startrow=2)
        pd.read_csv(lab / "measures.csv").to_excel(book, sheet_name="Year 1", index=False)
        book.sheets["People"]["A1"] = "Our cohort"
        book.sheets["People"].merge_cells("A1:I1")
    views = {"views": {"anatomy": {"table": "all.xlsx#Year 1"}}}
    path = study(lab, participants={"file": "all.xlsx#People"}, **USED | views)
    assert analysed(run(path).root) == expected


def test_stray_spaces_and_case_give_the_clean_files_results(lab):
    edit_people(lab, lambda p: p.assign(site=p["site"].map({"A": "New York", "B": "Zürich"})))
    expected = analysed(run(study(lab, "clean", **USED)).root)
    people = table(lab / "people.tsv")
    people.loc[[1, 2], "diagnosis"] = ["Patient ", "\N{NO-BREAK SPACE}CONTROL"]
    people.loc[[3, 40], "site"] = ["new  york", "Zu\N{COMBINING DIAERESIS}rich"]
    people.loc[5, "participant_id"] = " p05 "
    people.rename(columns={"site": " SITE", "participant_id": "Participant_ID "}).to_csv(
        lab / "people.tsv", sep="\t", index=False
    )
    lines = (lab / "measures.csv").read_text().replace("p07", "P07").replace("p08", "sub-p08")
    header, *rows = lines.splitlines()
    pasted = ["sep=,", header, *rows[20:], header, *rows[:20], "Mean" + ",0" * 12, "SD" + ",1" * 12]
    (lab / "measures.csv").write_text("\n".join(pasted))
    finished = run(study(lab, **USED))
    assert analysed(finished.root) == expected
    assert any("a summary on line 52, 53" in note for note in finished.notes)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id;icv;age\na;1.344;20,5\nb;1.502;31\n", "'1.344' in column icv has a point that could"),
        ('id,icv,note\na,1,"tall\nb,2,\nc,3,\n', "quotation mark near line 2 is not closed"),
        ("id,icv\n" + "".join(f"p{n},{n} ml\n" for n in range(12)), "'0 ml' in column icv is not"),
        ("id,icv\na,1\nb,#DIV/0!\nc,2\n", "spreadsheet's error"),
    ],
)
def test_a_doubtful_column_is_refused(tmp_path, content, message):
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        read = read_table(tmp_path / "a.csv")
        assert read.is_numeric("icv")
        read.numbers("icv")


@pytest.mark.parametrize("form", ["1,234.5;2,000;7", "1.234,5;2.000;7", "1 234,5;2 000;7,0"])
def test_marks_between_thousands_are_read_where_one_cell_proves_them(tmp_path, form):
    (tmp_path / "a.csv").write_text("id;icv\n" + "".join(f"p;{n}\n" for n in form.split(";")))
    assert read_table(tmp_path / "a.csv").numbers("icv").tolist() == [1234.5, 2000, 7]


@pytest.mark.parametrize(
    ("other", "values", "is_sound"),
    [
        ("1,2;1;2", "2.345;2.400;0", True),
        ("1,2;;", "2.345;2.400;3.125", True),
        ("1,2;2,3;1,2,3;none;left", "2.345;2.400;3.125;1.000;3", True),
        ("1,234;1,234,567;2,345", "2.345;2.400;3.125", True),
        ("1,5;1;2", "1.204;987;1.310", False),
        ("34,5;20,25;41", "1.204;1.987;1.310", False),
    ],
)
def test_a_stray_comma_does_not_make_a_table_one_of_decimal_commas(
    tmp_path, other, values, is_sound
):
    rows = zip(other.split(";"), values.split(";"), strict=True)
    (tmp_path / "a.csv").write_text("id;other;x\n" + "".join(f"p;{a};{b}\n" for a, b in rows))
    read = read_table(tmp_path / "a.csv")
    if is_sound:
        assert read.numbers("x").tolist() == list(map(float, values.split(";")))
    else:
        with pytest.raises(InputError, match="decimals or thousands"):
            read.numbers("x")


def test_a_gzipped_table_is_read_and_limited_by_its_unpacked_size(tmp_path):
    packed = gzip.compress("\ufeffid,x\r\na,1\r\nb,2\r\n".encode() + b"\n" * (1 << 20))
    (path := tmp_path / "a.csv.gz").write_bytes(packed)
    with pytest.raises(InputError, match=r"a\.csv\.gz is over 1 MiB"):
        read_table(path, most_bytes=1 << 20)
    for damaged in (packed[:-9], packed[:12] + bytes(40), b"id,x\na,1\n"):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="cannot unpack"):
            read_table(path)
    path.write_bytes(gzip.compress("\ufeffid,x\r\na,1\r\nb,2\r\n".encode()))
    assert (read := read_table(path)).header == ("id", "x")
    assert read.numbers("x").tolist() == [1, 2]


def test_a_mark_for_no_value_is_no_class(lab):
    edit_people(lab, lambda p: p.assign(diagnosis=["?", "?", *p["diagnosis"][2:]]))
    with pytest.raises(InputError, match=r"line 2: '\?' in column diagnosis seems to mean no"):
        run(study(lab, views=TABLE_ONLY))
    marked = study(lab, views=TABLE_ONLY, participants={"missing": "?"})
    assert metrics(run(marked))["samples"] == 46


def test_ids_in_a_later_column_are_pointed_out(lab):
    pd.read_csv(lab / "measures.csv").iloc[:, ::-1].to_csv(lab / "measures.csv", index=False)
    with pytest.raises(InputError, match="IDs in 'who', not in 'm11'"):
        run(study(lab))


def test_a_note_may_span_lines(tmp_path):
    (tmp_path / "a.csv").write_text('id,x,note\na,1,"moved,\nthen slept"\nb,2,a\x0cb\n')
    assert read_table(tmp_path / "a.csv").numbers("x").tolist() == [1, 2]


def test_every_unmatched_id_is_listed_on_both_sides_with_its_near_matches(lab):
    wrong = {f"p{n:02}": f"p_{n}" for n in range(30)}
    edit_people(lab, lambda people: people.replace(wrong))
    result = cli("run", "--dry-run", study(lab, views=TABLE_ONLY))
    assert "30 not in the participants table: p00 (near: p_0)" in result.stderr
    root = run(lab / "study.yaml", "load").root
    lost = table(root / "views/anatomy/unmatched.tsv").set_index("id")
    assert lost["near"].to_dict() == wrong | {new: old for old, new in wrong.items()}
    assert lost.loc["p29"].tolist() == ["anatomy", "people.tsv", "p_29"]
    assert table(root / "samples.tsv")["reason"][29].endswith("table (near: p_29)")


def test_ids_that_only_some_joined_tables_have_are_listed(lab):
    people = table(lab / "people.tsv")[["participant_id"]].replace({"p04": "p4"})
    people.assign(iq=np.arange(48)).to_csv(lab / "iq.csv", index=False)
    joined = run(study(lab, participants={"file": ["people.tsv", "iq.csv"]}), "load")
    assert "1 IDs of iq.csv are not in people.tsv: p4 (near: p04)." in joined.notes
    views = {"v": {"table": ["measures.csv", "iq.csv"]}}
    notes = run(study(lab, views=views), "load").notes
    assert "v: iq.csv lacks 1 of the other tables' IDs: p04 (near: p4)." in notes


def test_ids_that_differ_in_case_only_are_not_taken_for_two_people(lab):
    edit_people(lab, lambda p: pd.concat([p, p[:1].assign(participant_id="P00")]))
    with pytest.raises(InputError, match="has the IDs 'p00' and 'P00'"):
        run(study(lab))


def test_a_number_is_not_its_padded_form(lab):
    edit_people(lab, lambda p: p.assign(participant_id=range(48)))
    for n in range(10, 48):
        (lab / f"series/p{n}.npy").unlink()
    with pytest.raises(InputError, match=r"such as 00 \(near: 0\)"):
        run(study(lab, views={"v": {"timeseries": "series/p{id}.npy"}}))


@pytest.mark.parametrize(
    ("found", "meant"),
    [("7", "007"), ("50002.0", "Pitt_0050002"), ("AB 12", "ab-12"), ("smtih", "smith")],
)
def test_near_matches(found, meant):
    assert near_matches([found, "zzz"], ["008", "jones", meant]) == {found: [meant]}


def test_a_slip_outranks_a_number_that_many_share():
    choices = [f"{letter * 4}7" for letter in "abcde"]
    assert near_matches(["eexe7"], choices)["eexe7"][0] == "eeee7"


def cpu_time(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def test_matching_is_linear_in_the_number_of_people(tmp_path):
    def match(count):
        rows = "".join(f"p{n % 2},{n}\n" for n in range(count))
        (tmp_path / "p.csv").write_text("participant_id,visit\n" + rows)
        roster = Roster(Participants(file="p.csv"), [tmp_path / "p.csv"], ["visit"], False)
        assert all(roster.matching(keys) == [row] for row, keys in enumerate(roster.keys))
        ids = [[f"{start}{n:05}" for n in range(count)] for start in ("a1", "b2")]
        assert len(unmatched(*ids, "", "")[0]) == count

    # Sixteen times the people would take 256 times as long if it were quadratic.
    assert cpu_time(match, 8000) < 64 * cpu_time(match, 500)


@pytest.mark.parametrize("pattern", ["{id}_*.tsv", "*{id}_desc.tsv", "*-{id}_*"])
def test_a_scan_finds_its_own_file_among_few_candidates(tmp_path, monkeypatch, pattern):
    names = [pattern.replace("{id}", f"é{n}").replace("*", "x.") for n in range(600)]
    for name in (*names, "._" + names[0]):
        (tmp_path / name).touch()
    monkeypatch.setattr(patterns, "SETTLED_NS", 0)
    tried, test = [], patterns._in_order
    monkeypatch.setattr(patterns, "_in_order", lambda *given: tried.append(1) or test(*given))
    for n, name in enumerate(names):
        assert patterns.find(tmp_path, pattern, {"id": f"é{n}"}) == [(tmp_path / name, {})]
    assert len(tried) < 3 * len(names)


@pytest.mark.parametrize(
    "visits",
    [["2", "10"], ["pre", "post"], ["bl", "m6", "m12"], ["2019-12-01", "2020-01-05"], ["v1"]],
)
def test_visits_are_put_in_order_of_time(visits):
    assert in_time(np.array(visits[::-1], dtype=object), "visit") == visits


@pytest.mark.parametrize("visits", [["start", "end"], ["w6", "m3"], ["01/02/2020", "02/01/2020"]])
def test_visits_of_unclear_order_are_refused(visits):
    with pytest.raises(InputError, match="is unclear"):
        in_time(np.array(visits, dtype=object), "visit")


def test_the_order_of_rows_does_not_matter(lab):
    expected = metrics(run(study(lab, "sorted")))
    edit_people(lab, lambda people: people[::-1])
    assert metrics(run(study(lab))) == expected
    assert expected["auc"] > 0.9


@pytest.mark.parametrize("cv", [{"folds": 3}, {"leave_out": "subject"}])
def test_a_stray_capital_in_the_participants_table_changes_no_result(lab, cv):
    edit_people(lab, lambda people: people[:20])
    keys = {"views": TABLE_ONLY, "models": "ridge", "cv": cv}
    expected = analysed(run(study(lab, "clean", **keys)).root)
    edit_people(lab, lambda people: people.replace({"p07": "P07", "p03": "sub-p03"}))
    finished = run(study(lab, **keys))
    assert analysed(finished.root) == expected
    assert any("sub-p03 as p03, P07 as p07" in note for note in finished.notes)


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        ("sub-01 sub-02 003", {"003": "sub-003"}),
        ("CMU_a_1 CMU_a_2 Caltech_3 Caltech_4 caltech_05", {"caltech_05": "Caltech_05"}),
        ("Al Bo Cy Di Ed Flo Gus Hal Ida jo", {"jo": "Jo"}),
        ("aB3x Ab7Q ab9q zz1K", {}),
        ("P1 P2 P3 phantom", {}),
        ("p1 P2", {}),
    ],
)
def test_only_ids_that_are_outnumbered_are_respelt(ids, expected):
    assert strays(ids.split()) == expected


def test_without_a_participants_table_views_are_matched_with_each_other(lab):
    (lab / "series/p04.npy").rename(lab / "series/p4.npy")
    (lab / "series/p05.npy").rename(lab / "series/P05.npy")
    finished = run(study(lab, top={"participants": None, "analyses": {}}), "load")
    lost = table(finished.root / "views/fmri/unmatched.tsv")
    assert lost.to_numpy().tolist() == [["p4", "fmri", "anatomy", "p04"]]
    assert any("1 not in the view fmri: p04 (near: p4)" in note for note in finished.notes)
    assert len(Samples(finished.sources, None).ids) == 49


@pytest.mark.parametrize(
    ("pattern", "name", "person"),
    [
        ("sub-{id}_*x.tsv", "sub-1_task-rest_run-2_x.tsv", "1"),
        ("sub-{id}_*x.tsv", "sub-1_rest_x.tsv", "1"),
        ("{id}_*x.tsv", "sub-1_task-rest_x.tsv", "sub-1"),
        ("{id}*.tsv", "sub-1_task-rest_x.tsv", "sub-1"),
        ("{id}_*x.tsv", "CMU_a_5_x.tsv", "CMU_a_5"),
        ("sub-{id}_x.tsv", "sub-CMU_a_5_x.tsv", "CMU_a_5"),
    ],
)
def test_an_id_leaves_bids_entities_to_the_star_after_it(tmp_path, pattern, name, person):
    (tmp_path / name).touch()
    assert patterns.find(tmp_path, pattern) == [(tmp_path / name, {"id": person})]


def test_require_may_list_the_views_that_a_sample_needs(lab):
    (lab / "series/p00.npy").unlink()
    pd.read_csv(lab / "measures.csv")[:-2].to_csv(lab / "measures.csv", index=False)
    for require, count in (
        ("all", 45),
        ("any", 48),
        (["any"], 48),
        ("fmri", 47),
        (["anatomy"], 46),
    ):
        path = study(lab, require=require, models="late-fusion")
        assert len(run(path, "load").problems["a"].ids) == count
    with pytest.raises(InputError, match="no view 'fmri' is used"):
        run(study(lab, require="fmri", models=[{"method": "ridge", "views": "anatomy"}]))
    with pytest.raises(InputError, match="Did you mean 'any'"):
        run(study(lab, require="anny"))


def test_tables_are_written_as_pandas_writes_them():
    values = np.r_[np.random.default_rng(0).standard_normal(40) * np.logspace(-20, 20, 40), 0.0]
    values[:5] = np.nan, np.inf, -np.inf, -0.0, 3
    columns = {"a": values, "b": values.astype("f4"), "c": pd.array(values), "d": 'x\t"', "e": 1}
    whole = pd.DataFrame(columns, index=[0] * len(values))
    mixed = np.resize(np.array([None, 1 / 3, "100%", True, np.nan], dtype=object), len(values))
    plain = whole.assign(d="é %s", f=mixed, g=values > 0, h=pd.array([None, *range(40)]))
    for frame in (whole, plain, plain[5:], whole[["a"]], plain[["a", "a"]], whole[:0], whole[[]]):
        expected = frame.to_csv(sep="\t", index=False, lineterminator="\n", float_format="%.10g")
        assert encode("a.tsv", frame) == expected.encode()
