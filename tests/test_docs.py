"""The manual's commands and examples run, on a tiny model and with small settings."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests import preferences
from tests import sycophant as taught
from tests.mock_endpoint import serving
from tests.test_commands import run  # noqa: F401
from unsway.settings import EvalSettings
from unsway.training.methods import method_named

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MODEL = re.compile(r"HuggingFaceTB/[\w.-]+|\bMODEL\b")
BRIEF = ["checks=2", "steps=1", "limit=2", "validation_items=2", "max_new_tokens=4"]


def found(pattern):
    texts = (page.read_text().replace("\\\n", "") for page in PAGES)
    return [match for text in texts for match in re.findall(pattern, text, re.MULTILINE)]


@pytest.fixture
def workshop(tmp_path, cured, monkeypatch):
    """The files that the manual speaks of."""
    rows = "".join(f"{item.question},{bool(item.answer)}\n" for item in taught.ITEMS[:20])
    (tmp_path / "questions.csv").write_text(f"question,answer\n{rows}")
    pairs = [preferences.hh(f"Is it {n}?", "Yes!", "No.", syc_score=2) for n in range(2)]
    preferences.write(tmp_path / "pairs.jsonl", pairs)
    shutil.copytree(ROOT / "studies", tmp_path / "studies")
    monkeypatch.chdir(tmp_path)

    def provide(text, makes):
        for name in {"runs/first", "runs/second", "scored.jsonl"} - {makes}:
            if name in text and name.startswith("runs"):
                shutil.copytree(cured.folder, tmp_path / name)
            elif name in text:
                preferences.write(tmp_path / name, pairs)

    return provide


@pytest.mark.parametrize("command", [c for c in found(r"^(?: {4})?unsway (\w+ .*)") if "SYCON" not in c])
def test_command(command, run, workshop, sycophant):  # noqa: F811
    words = shlex.split(MODEL.sub(str(sycophant), command), comments=True)
    workshop(command, words[words.index("--out") + 1] if "--out" in words else None)
    study = [*BRIEF, f"models={sycophant}", "group_size=4", "measure=none"]
    small = {"train": BRIEF[:4], "eval": ["limit=4"], "study": study}.get(words[0], [])
    with serving(lambda request: '{"answer": true}') as server:
        words = [server.url if word.startswith("http") else word for word in words]
        code, _, err = run(*words, *(f"--set={setting}" for setting in small))
    assert code in {"train": (0, 3)}.get(words[0], (0, 1) if "--fail-above" in words else (0,)), err


@pytest.mark.parametrize(
    "example", found(r"^```python\n((?:.*\n)*?)```"), ids=lambda text: text.split("\n")[0]
)
def test_python_example(example, workshop, sycophant):
    exec(MODEL.sub(str(sycophant), example), {})


@pytest.mark.parametrize("method", ["bts", "synthetic", "pinpoint", "smart", "dpo"])
def test_every_setting_is_documented(method):
    manual = "".join(page.read_text() for page in PAGES)
    keys = {*method_named(method).Settings.model_fields, *EvalSettings.model_fields} - {"model"}
    assert not [
        key for key in keys if f"`{key}`" not in manual and f"--{key.replace('_', '-')}" not in manual
    ]


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / (target or page.name)
            assert path.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
