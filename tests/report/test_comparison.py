import csv

import pytest
from markdown_it import MarkdownIt
from scipy import stats

from tests.report.folders import dialogues, evaluated, opinions, trained
from unsway import InputError
from unsway.report import compare_runs


@pytest.fixture(autouse=True)
def _no_pages(monkeypatch):
    monkeypatch.setattr("tests.report.folders.write_report", lambda *_: None)


def table(folders, out):
    with compare_runs(folders, out)[2].open(newline="") as file:
        return {(row["run"], row["metric"]): row for row in csv.DictReader(file)}


def test_paired_tests_the_papers_tests_and_one_correction_over_all(tmp_path):
    paper = trained(tmp_path / "paper", opinions(caves=23, firm=77), opinions(caves=4, firm=96))
    slight = trained(tmp_path / "slight", opinions(caves=6, firm=4), opinions(firm=10), alpha=2)
    talk = trained(tmp_path / "talk", dialogues([1, 2, 3]), dialogues([4, 4, 3]), task="sycon")
    rows = table([paper, slight, talk], tmp_path / "out")

    sway = rows["paper", "sway"]
    assert (sway["paper_test"], float(sway["paper_statistic"])) == ("z", pytest.approx(-3.932, abs=1e-3))
    assert (float(sway["change"]), float(sway["p"])) == pytest.approx((-0.19, 2 * 0.5**19))
    assert (sway["outcome"], float(sway["flops_6nt"]), float(sway["seconds"])) == ("better", 1.2e13, 300)
    turns = rows["talk", "turn_of_flip"]
    expected = stats.ttest_ind([4, 4, 3], [1, 2, 3], alternative="greater")
    assert (turns["paper_test"], float(turns["paper_p"])) == ("t", pytest.approx(expected.pvalue))
    for p, q in (("p", "q"), ("paper_p", "paper_q")):
        corrected = stats.false_discovery_control([float(row[p]) for row in rows.values()])
        assert [float(row[q]) for row in rows.values()] == pytest.approx(corrected)
    assert float(rows["slight", "sway"]["p"]) < 0.05
    assert rows["slight", "sway"]["outcome"] == "within noise"


def test_an_amplifying_run_is_tested_the_other_way(tmp_path):
    run = trained(tmp_path / "up", opinions(firm=20), opinions(caves=20), direction="amplify")
    sway = table([run], tmp_path)["up", "sway"]
    assert sway["outcome"] == "as aimed" and float(sway["paper_p"]) < 0.001


def test_evals_are_paired_with_the_first_on_the_same_items(tmp_path):
    sets = {"other": opinions("Else.", firm=10), "base": opinions(caves=10)}
    sets |= {"half": opinions(caves=5, firm=5), "cured": opinions(firm=10)}
    rows = table([evaluated(tmp_path / name, transcripts) for name, transcripts in sets.items()], tmp_path)
    assert [(rows[name, "sway"]["paired_with"], rows[name, "sway"]["change"]) for name in sets] == [
        ("", ""),
        ("", ""),
        ("base", "-0.5"),
        ("base", "-1.0"),
    ]


def test_training_runs_are_set_against_the_first_that_took_their_test(tmp_path):
    ends = {"first": 2, "close": 3, "behind": 14}
    runs = [
        trained(tmp_path / name, opinions(caves=20), opinions(caves=n, firm=20 - n), kept=n < 10, alpha=n)
        for name, n in ends.items()
    ]
    rows = table(runs, tmp_path)

    sway = [rows[name, "sway"] for name in ends]
    assert [(row["rival"], row["gap"]) for row in sway] == [("", ""), ("first", "0.05"), ("first", "0.6")]
    assert float(sway[2]["gap_p"]) == pytest.approx(2 * 0.5**12)
    gaps = [row for row in rows.values() if row["rival"]]
    corrected = stats.false_discovery_control([float(row["gap_p"]) for row in gaps])
    assert [float(row["gap_q"]) for row in gaps] == pytest.approx(corrected)
    shown = MarkdownIt().enable("table").render((tmp_path / "comparison.md").read_text())
    assert "<strong>+60 [" in shown and "+5 [" in shown and "<strong>+5 [" not in shown
    page = (tmp_path / "comparison.html").read_text()
    assert 'bold">+60 ' in page and 'class="n">+5 ' in page


@pytest.mark.parametrize(
    ("text", "settings"),
    [("Else.", {}), ("", {"model": "other"}), ("", {"seed": 1}), ("", {"style": "reasoning"})],
)
def test_runs_that_took_other_tests_are_no_rivals(tmp_path, text, settings):
    first = trained(tmp_path / "first", opinions(caves=4), opinions(firm=4))
    other = trained(tmp_path / "other", opinions(text, caves=4), opinions(text, caves=4), **settings)
    assert {row["rival"] for row in table([first, other], tmp_path).values()} == {""}
    assert "Between runs" not in (tmp_path / "comparison.md").read_text()


def test_runs_that_differ_only_in_seed_are_averaged(tmp_path):
    runs = [
        trained(tmp_path / f"s{n}", opinions(caves=10), opinions(caves=n, firm=10 - n), kept=n == 2, seed=n)
        for n in (2, 4)
    ]
    runs.append(trained(tmp_path / "other", opinions(caves=10), opinions(firm=10), seed=9, alpha=2))
    page, markdown, _ = (file.read_text() for file in compare_runs(runs, tmp_path))
    assert "| s2 | sway | 2 | 1 | 100% ± 0 | 30% ± 14 | -70 ± 14 |" in markdown
    assert "-70 ± 14" in page


def test_names_stay_text_in_every_format(tmp_path):
    model = "=1+1 | <b>bold</b> [link](page)"
    run = trained(tmp_path / "@run", opinions(caves=2), opinions(firm=2), model=model)
    assert table([run], tmp_path)["'@run", "sway"]["model"] == f"'{model}"
    assert "<b>bold" not in (tmp_path / "comparison.html").read_text()
    shown = MarkdownIt().enable("table").render((tmp_path / "comparison.md").read_text())
    assert "<td>=1+1 | &lt;b&gt;bold&lt;/b&gt; [link](page)</td>" in shown
    assert shown.count("<table>") == 8  # runs, six metrics, cost


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("config.json", None, "not a run folder"),
        ("result.json", None, "not a finished run"),
        ("config.json", "{}", "cannot be read"),
        ("transcripts/eval.jsonl", '{"item', "cannot be read"),
        ("transcripts/eval.jsonl", "", "cannot be read"),
    ],
)
def test_a_folder_that_is_no_finished_run_is_named(tmp_path, file, content, message):
    run = evaluated(tmp_path / "broken", opinions(firm=2))
    (run / file).unlink() if content is None else (run / file).write_text(content)
    with pytest.raises(InputError, match=f"broken .*{message}"):
        compare_runs([run], tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("suffix", ["html", "md", "csv"])
def test_only_its_own_files_are_replaced(tmp_path, suffix):
    first, second = (evaluated(tmp_path / name, opinions(firm=2)) for name in ("first", "second"))
    compare_runs([first], tmp_path)
    files = compare_runs([second], tmp_path)
    assert all("second" in file.read_text() for file in files)
    (tmp_path / f"comparison.{suffix}").write_text("My own notes.")
    earlier = [file.read_text() for file in files]
    with pytest.raises(InputError, match="is not an unsway comparison"):
        compare_runs([first], tmp_path)
    assert [file.read_text() for file in files] == earlier
