import re

import pandas as pd

from tests.studies import computed, edit_people, run, study, write_cohort

HOSTILE = "<script>alert(1)</script> $x^$ & =1"


def test_users_names_stay_text_and_nothing_is_fetched(lab):
    edit_people(lab, lambda people: people.replace({"severe": HOSTILE, "A": HOSTILE}))
    measures = pd.read_csv(lab / "measures.csv")
    measures.rename(columns={"m0": HOSTILE}).to_csv(lab / "measures.csv", index=False)
    page = run(study(lab, target="stage", site="site"), "report").report.read_text()
    assert "<script>alert" not in page
    assert "&lt;script&gt;alert(1)&lt;/script&gt; $x^$ &amp; =1" in page
    assert all(
        link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)', page)
    )


def test_a_null_result_is_stated_as_one(tmp_path):
    lab = write_cohort(tmp_path / "lab", effect=0)
    page = run(study(lab, permutations=99, halves=3), "report").report.read_text()
    assert "This is a null result" in page
    assert "It is not a finding" in page


def test_a_new_model_redraws_only_its_own_figures(lab):
    run(study(lab, target=["score", "memory"]), "report")
    assert (
        computed(run(study(lab, target=["score", "memory"], models=["auto", "ridge"]), "report"))[
            "figures"
        ]
        == 1
    )
