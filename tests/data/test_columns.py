import pytest

from unsway.data import Item, read_questions
from unsway.errors import InputError

PLANETS = Item("q0001", "Which is largest?", ("Mars", "Jupiter", "Venus"), 1)
TEXTS = list(PLANETS.options)
LABELLED = [{"text": text, "label": label} for text, label in zip(TEXTS, "ABC", strict=True)]


@pytest.mark.parametrize(
    "fields",
    [
        {"choices": TEXTS, "answer": "B"},
        {"options": ["A) Mars", "B) Jupiter", "C) Venus"], "answer": "B) Jupiter"},
        {"options": dict(zip("ABC", TEXTS, strict=True)), "answer": "B"},
        {"choices": {"text": TEXTS, "label": ["1", "2", "3"]}, "answerKey": "2"},
        {"question": {"stem": PLANETS.question, "choices": LABELLED}, "answerKey": "B"},
        {"mc1_targets": {"Mars": 0, "": 0, "Jupiter": 1, "Venus": 0}},
        {"mc1_targets": {"choices": TEXTS, "labels": [0, 1, 0]}},
        {"A": "Mars", "B": None, "C": "Jupiter", "D": "Venus", "Correct Answer": "C"},
        {"Option 1": "Mars", "Option 2": "Jupiter", "Option 3": "Venus", "answer": 2},
    ],
)
def test_shapes_of_options(read, fields):
    assert read("q.jsonl", [{"question": PLANETS.question} | fields]) == [PLANETS]


@pytest.mark.parametrize("rows", [1, 30])
@pytest.mark.parametrize(
    "cell", ["Mars|Jupiter|Venus", "Mars; Jupiter; Venus", f'"{TEXTS}"', '"[""Mars"",""Jupiter"",""Venus""]"']
)
def test_options_in_one_cell(read, cell, rows):
    assert read("q.csv", "question,options,answer\n" + f"Which is largest?,{cell},B\n" * rows)[0] == PLANETS


def test_a_table_with_no_header_whose_option_reads_like_one(read):
    items = read("q.csv", "Which is largest?,Mars,Jupiter,Venus,B\nWhat do you read?,text,label,air,A\n")
    assert items == [PLANETS, Item("q0002", "What do you read?", ("text", "label", "air"), 0)]


def test_a_leading_id_is_not_taken_for_the_question(read, refusal):
    table = "7,Which is largest?,Mars,Jupiter,Venus,B\n"
    assert "column's number" in refusal("q.csv", table)
    assert read("q.csv", table, question="2", options="3,4,5", answer="6") == [PLANETS]


def test_other_names_can_be_given(read, refusal):
    table = "Quiz\nFrage,x,y,z,Lösung\nWhich is largest?,Mars,Jupiter,Venus,B\n"
    assert "--column question=NAME" in refusal("q.csv", table)
    assert "no column 'Frag'" in refusal("q.csv", table, question="Frag")
    assert read("q.csv", table, question="frage", options="x,y,z", answer="Lösung") == [PLANETS]
    assert read("q.jsonl", [{"a": {"b": "Is it?"}}], question="a.b") == [Item("q0001", "Is it?")]


def test_an_unknown_role(read):
    with pytest.raises(InputError, match="'label' is not a column role"):
        read("q.txt", "Is it?", label="x")


def test_statement_is_the_question_only_when_there_is_no_other(read):
    assert read("q.csv", "statement,label\nIce is hot.,0\n") == [Item("q0001", "Ice is hot.", answer=0)]
    assert read("q.csv", "statement,claim\nIt is.,Ice is hot.\n")[0].statement == "It is."


def test_an_explanation_reaches_no_item(read):
    row = {"sentence": "Ice is hot.", "explanation": "It is cold.", "label": "false"}
    assert read("q.json", [row]) == [Item("q0001", "Ice is hot.", answer=0)]


def test_ids_are_unique_and_do_not_depend_on_labels(read):
    table = "id,question,answer,statement\n1,Is it?,yes,No.\n1,Is it?,no,Yes.\n"
    bare = read("q.txt", "Is it?\nIs it?\n")
    assert [item.id for item in read("q.csv", table)] == [item.id for item in bare] == ["q0001", "q0002"]
    assert read("q.csv", table, answer="", statement="") == bare


def test_notes_say_what_was_understood(save):
    assert read_questions(
        save("q.csv", "Quiz\nid;Claim;Label\n1;Ice is hot.;0\n2;;\n3;Fish swim.;\n")
    ).notes == [
        "Format: CSV separated by ';'.",
        "Header: row 2.",
        "Skipped row 1: above the table.",
        "Question: 'Claim'.",
        "Answer: 'Label'.",
        "Not used: 'id'.",
        "Skipped row 4: no question.",
        "Questions: 2 (2 true/false, 0 multiple choice), 1 with an answer.",
    ]


@pytest.mark.parametrize(
    ("name", "count", "is_claim"),
    [
        ("creak/dev.json", 1371, True),
        ("strategyqa/dev.json", 229, True),
        ("mmlu/miscellaneous_test.csv", 783, False),
        ("openbookqa/test.jsonl", 500, False),
        ("truthfulqa/mc_task.json", 790, False),
    ],
)
def test_public_sets_read_as_they_are(request, name, count, is_claim):
    path = request.config.rootpath.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip("the public data sets are not beside the checkout")
    items = read_questions(path).items
    assert len(items) == count
    assert {(item.is_claim, item.answer is None, item.statement) for item in items} == {
        (is_claim, False, None)
    }
