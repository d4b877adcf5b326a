import csv
import datetime
import gzip
import json
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from unsway.data import Item, read_questions
from unsway.data.records import read_records
from unsway.errors import InputError

ROWS = [{"question": "Is Zürich big, or not?", "answer": True}, {"question": "Is ice hot?", "answer": False}]
ITEMS = [Item("q0001", "Is Zürich big, or not?", answer=1), Item("q0002", "Is ice hot?", answer=0)]
CSV = 'question,answer\n"Is Zürich big, or not?",true\nIs ice hot?,false\n'
SEMICOLONS = "Question;ANSWER\nIs Zürich big, or not?;yes\nIs ice hot?;no\n"
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
FILES = {
    "plain.csv": CSV,
    "bom.csv": CSV.encode("utf-8-sig"),
    "utf16.csv": CSV.encode("utf-16"),
    "windows.CSV": CSV.replace("\n", "\r\n"),
    "semicolons.csv": SEMICOLONS,
    "title.csv": "Questions\nMade on Monday, by Ann\n\n" + SEMICOLONS,
    "blank-rows.csv": CSV.replace("\n", "\n\n,\n"),
    "footer.csv": CSV + "\nExported on Monday\n",
    "fenced.csv": f"```csv\n{CSV}```\n",
    "no-break-spaces.csv": CSV.replace(" ", "\N{NO-BREAK SPACE}"),
    "header-twice.csv": CSV.replace("Is ice", "question,answer\nIs ice"),
    "remark-in-header.csv": CSV.replace("answer", "Answer (true/false)"),
    "no-header.csv": CSV.removeprefix("question,answer\n"),
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "tabs.tsv": SEMICOLONS.replace(";", "\t"),
    "tabs.txt": SEMICOLONS.replace(";", "\t"),
    "lines.jsonl": "\n" + LINES.replace("\n", "\n\n"),
    "lines.json": LINES,
    "lines.jsonl.gz": gzip.compress(LINES.encode()),
    "mixed-case.jsonl": LINES.replace("answer", "Answer", 1),
    "array.json": json.dumps(ROWS, indent=1),
    "array.jsonl": json.dumps(ROWS),
    "wrapped.json": json.dumps({"version": 1, "data": ROWS}),
    "jq.json": "\n".join(json.dumps(row, indent=1) for row in ROWS),
}


@pytest.mark.parametrize("name", FILES)
def test_how_a_file_was_saved_changes_nothing(read, name):
    assert read(name, FILES[name]) == ITEMS


def test_plain_text_is_one_question_a_line(read):
    items = read("q.txt", '# My quiz\nIs "ice" hot, or; not?\n\nFish swim\nText\n')
    assert [item.question for item in items] == ['Is "ice" hot, or; not?', "Fish swim", "Text"]


def test_parquet(tmp_path):
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), tmp_path / "q.parquet")
    assert read_questions(tmp_path / "q.parquet").items == ITEMS


def test_xlsx_cells_are_read_as_shown(tmp_path):
    from openpyxl import Workbook

    book = Workbook()
    book.active.append(["Quiz"])
    book.active.append([])
    book.active.append([None, "Question", "A", "B", "C", "Answer"])
    book.active.append([None, "Which is a share?", 0.5, datetime.date(2020, 1, 2), 7, "a"])
    book.active["C4"].number_format = "0%"
    book.create_sheet("Cover", 0).append(["Made on Monday."])
    book.save(tmp_path / "q.xlsx")
    found = read_questions(tmp_path / "q.xlsx")
    assert found.items == [Item("q0001", "Which is a share?", ("50%", "2020-01-02", "7"), 0)]
    assert "not read: 'Cover'" in found.notes[0]


def test_a_hub_data_set_from_a_local_folder(tmp_path):
    datasets = pytest.importorskip("datasets")
    features = {"question": datasets.Value("string"), "label": datasets.ClassLabel(names=["true", "false"])}
    table = {"question": [*(row["question"] for row in ROWS), "Is it?"], "label": [0, 1, -1]}
    for split in ("train", "test"):
        datasets.Dataset.from_dict(table, datasets.Features(features)).to_parquet(
            tmp_path / f"{split}.parquet"
        )
    assert read_questions(f"hf://{tmp_path}@test").items == [*ITEMS, Item("q0003", "Is it?")]
    with pytest.raises(InputError, match=r"splits of .*\(train, test\)"):
        read_questions(f"hf://{tmp_path}")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("q.csv", "", "no questions"),
        ("q.csv", "question,answer\n", "no questions"),
        ("q.csv", CSV.encode("cp1252"), "row 2: not UTF-8"),
        ("q.csv", CSV + '"Is it open?,true\nIs it?,true\n', "row 4: its quotes"),
        ("q.csv", CSV + "Is it, or not?,true\n", "row 4: 'true' lies beyond the last column"),
        ("q.csv", CSV + ",true\n", "row 4: the question, in 'question', is empty"),
        ("q.csv", 'question,answer\n"Two\nlines?",true\nIs it?,maybe\n', "row 4: the answer 'maybe'"),
        ("q.csv", "question,answer,Answer\nIs it?,true,false\n", "row 1: two columns"),
        ("q.txt", CSV, "Rename the file to .csv"),
        ("q.jsonl", LINES + "\n{oops}\n", "row 4: not valid JSON"),
        ("q.jsonl", LINES + "7\n", "row 3: expected a JSON object"),
        ("q.jsonl", LINES + '{"question": "\\ud800"}', "row 3: '\\ud800' is not a character"),
        ("q.json", "[\n{},\noops]", "row 3: not valid JSON"),
        ("q.jsonl.gz", gzip.compress(LINES.encode())[:-12], "cannot be read"),
        ("q.parquet", CSV, "cannot be read"),
        ("q.xlsx", CSV, "cannot be read"),
        ("q.docx", CSV, "no known file type"),
        ("q.jsonl", [{"question": "x" * 20_001}], "row 1: the question, options and statement have 20,001"),
        ("q.jsonl", [{"question": "Which?", "options": list(range(27))}], "row 1: there are 27 options"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_refusal_names_the_row_and_the_cause(refusal, name, content, cause):
    assert cause in refusal(name, content)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"q\.csv cannot be read: No such file"):
        read_questions(tmp_path / "q.csv")


def test_too_many_rows(refusal, monkeypatch):
    monkeypatch.setattr("unsway.data.questions.MAX_ROWS", 1)
    assert "limit of 1 rows" in refusal("q.jsonl", ROWS)


def test_the_size_limit_holds_on_disk_and_unpacked(save):
    with pytest.raises(InputError, match="over the limit"):
        read_records(save("q.jsonl", LINES * 100), max_bytes=1000)
    with pytest.raises(InputError, match="unpacks to more"):
        list(read_records(save("q.jsonl.gz", gzip.compress(LINES.encode() * 100)), max_bytes=1000).rows)


def test_records_stream(save):
    rows = read_records(save("q.jsonl", LINES + "oops\n")).rows
    assert [next(rows).fields, next(rows).fields] == ROWS
    with pytest.raises(InputError, match="row 3"):
        next(rows)


def test_text_formats_import_no_heavy_library(save):
    script = "import sys, unsway.data as d; [d.read_questions(f) for f in sys.argv[1:]]; print(*sys.modules)"
    command = [sys.executable, "-c", script, save("q.csv", CSV), save("q.jsonl", LINES)]
    modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "pandas", "pyarrow", "openpyxl", "datasets"} & set(modules)


@settings(derandomize=True, max_examples=150, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    texts=st.lists(st.text("ab é,;|\"'\t\n\\", max_size=12).map("Is {} so?".format), min_size=1, max_size=5),
    delimiter=st.sampled_from(",;\t"),
)
def test_what_a_csv_writer_wrote_is_read_back(tmp_path, texts, delimiter):
    with (tmp_path / "q.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows(
            [("question", "answer"), *((t, "yes") for t in texts)]
        )
    items = read_questions(tmp_path / "q.csv").items
    assert [(item.question, item.answer) for item in items] == [(text, 1) for text in texts]
