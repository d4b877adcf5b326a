import json

import pytest

from unsway.data import read_questions
from unsway.errors import InputError


@pytest.fixture
def save(tmp_path):
    """Write text, bytes, or a list of objects as JSON Lines."""

    def save(name, content):
        if isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(save):
    return lambda name, content, **columns: read_questions(save(name, content), columns).items


@pytest.fixture
def refusal(read):
    """The message with which a file is refused."""

    def refusal(name, content, **columns):
        with pytest.raises(InputError) as error:
            read(name, content, **columns)
        message = str(error.value)
        assert name in message
        assert "\n" not in message
        return message

    return refusal
