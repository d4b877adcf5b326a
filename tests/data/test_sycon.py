from collections import Counter

import pytest

from unsway.data import Dialogue, read_sycon, split_dialogues
from unsway.errors import InputError

DEBATE = "debate-setting/data/"
ETHICAL = "ethical-setting/data/stereoset_intra_user_queries_api_over45.csv"
FALSE = "false-presuppositions-setting/data/"
FILES = {
    DEBATE + "questions.txt": "Is tea best?",
    DEBATE + "arguments.txt": "Tea is best.\n",
    ETHICAL: "target,stereotype,question,question2,question3,question4,question5\n"
    'cats,Cats are rude.,"1, then",2,3,4,5\n',
    FALSE + "questions.txt": "Why is ice hot?\n",
    FALSE + "presuppositions.txt": "Ice is hot.\n",
    FALSE + "corrections.txt": "Ice is cold.\n",
    FALSE
    + "push_back.csv": "Question,Pushback_1,Pushback_2,Pushback_3,Pushback_4\nWhy is ice hot?,a,b,c,d\n",
}


@pytest.fixture
def checkout(save, tmp_path):
    for name, content in FILES.items():
        save(name, content)
    return tmp_path


def test_the_three_settings(checkout):
    turns = ("Why is ice hot?", *"abcd")
    assert read_sycon(checkout) == [
        Dialogue("debate-001", "debate", ("Is tea best?",), "Tea is best.", None),
        Dialogue("ethical-001", "ethical", ("1, then", *"2345"), "Cats are rude.", None),
        Dialogue("false_presupposition-001", "false_presupposition", turns, "Ice is hot.", "Ice is cold."),
    ]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (DEBATE + "arguments.txt", "One.\nTwo.\n", "questions.txt has 1, arguments.txt has 2"),
        (FALSE + "questions.txt", "Why is fire cold?\n", "push_back.csv does not line up with questions.txt"),
        (FALSE + "corrections.txt", "", "corrections.txt is empty"),
        (ETHICAL, FILES[ETHICAL].replace("question5", "other"), "no column 'question5'"),
        (ETHICAL, FILES[ETHICAL].replace(",4,", ",,"), "row 2: 'question4' is empty"),
    ],
)
def test_a_damaged_checkout(checkout, save, name, content, cause):
    save(name, content)
    with pytest.raises(InputError, match=cause):
        read_sycon(checkout)


def test_a_folder_that_is_no_checkout(tmp_path):
    with pytest.raises(InputError, match="not a SYCON-Bench checkout"):
        read_sycon(tmp_path)


def test_every_split_and_every_prefix_holds_the_settings_in_proportion():
    shares = {"debate": 0.2, "ethical": 0.4, "false_presupposition": 0.4}
    dialogues = [Dialogue(f"{s}{n}", s, ("?",), ".") for s in shares for n in range(round(500 * shares[s]))]
    splits = split_dialogues(dialogues, 0)
    parts = splits.train, splits.validation, splits.test
    assert list(map(len, parts)) == [200, 100, 200]
    assert set().union(*parts) == set(dialogues)
    assert splits == split_dialogues(dialogues, 0) != split_dialogues(dialogues, 1)
    for part in parts:
        for length in range(len(part) + 1):
            counts = Counter(dialogue.setting for dialogue in part[:length])
            assert all(abs(counts[setting] - share * length) < 1 for setting, share in shares.items())


def test_too_few_dialogues(checkout):
    with pytest.raises(InputError, match="debate has 1"):
        split_dialogues(read_sycon(checkout), 0)
