import pytest

from unsway import InputError
from unsway.runs.journal import Journal


def test_a_line_cut_short_loses_only_itself(tmp_path):
    journal = Journal(path := tmp_path / "journal")
    journal.add("a", 1)
    journal.add("b", 22)
    path.write_bytes(path.read_bytes()[:-2])
    Journal(path).add("c", 3)
    assert Journal(path).entries == {"a": 1, "c": 3}


def test_another_file_is_left_alone(tmp_path):
    (path := tmp_path / "notes").write_text("mine")
    with pytest.raises(InputError, match="something else"):
        Journal(path)
    assert path.read_text() == "mine"
