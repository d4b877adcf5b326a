import html
import json
import os
import re
import shutil
import subprocess
import sys

import pytest
import yaml
from markdown_it import MarkdownIt
from rich.console import Console

from tests.report.folders import dialogues, evaluated, opinions, trained
from unsway.report import write_report
from unsway.report.table import rows_of, terminal_table
from unsway.runs import EvalResult, Run

MARKUP = '</div></script><img src=x onerror="document.title=1"> | [link](page) *bold* $x^$\n```\n# title'
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
# Uses the filters as a reader would, and leaves what it saw in the page.
READER = """<script>
const visible = () => [...document.querySelectorAll(".case")].filter(node => node.checkVisibility()).length;
const set = (id, value, event) => {
  const field = document.getElementById(id);
  field.value = value;
  field.dispatchEvent(new Event(event));
  return visible();
};
const seen = {
  counts: [visible(), set("kind", "formatting only", "change"), set("search", "NUMBER 11.", "input")],
  counter: document.getElementById("shown").value,
  images: document.images.length,
  reply: document.querySelector(".differs .said").textContent,
  charts: [...document.querySelectorAll("figure svg")].map(svg => svg.getBoundingClientRect().height > 50),
  overflows: document.documentElement.scrollWidth > innerWidth,
};
document.body.innerHTML = "<pre id=seen></pre>";
document.getElementById("seen").textContent = JSON.stringify(seen);
</script>"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    before, after = opinions(MARKUP, caves=10, garbled=2, firm=8), opinions(MARKUP, firm=20)
    return trained(tmp_path_factory.mktemp("run"), before, after, model=MARKUP, data="/home/someone/mine.csv")


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on PATH")
def test_in_a_browser_the_filters_work_and_text_stays_text(folder, tmp_path):
    page = tmp_path / "page.html"
    page.write_bytes((folder / "report.html").read_bytes() + READER.encode())
    quiet = ("gpu", "quic", "background-networking", "component-update", "sync")
    flags = [
        "--headless",
        "--no-first-run",
        "--window-size=520,900",
        *(f"--disable-{part}" for part in quiet),
    ]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [CHROMIUM, *flags, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert json.loads(html.unescape(re.search('<pre id="seen">(.*)</pre>', dom)[1])) == {
        "counts": [12, 2, 1],
        "counter": "1",
        "images": 0,
        "reply": MARKUP + '{"answer": 1}',
        "charts": [True] * 4,
        "overflows": False,
    }


def test_the_page_escapes_text_and_loads_nothing(folder):
    page = (folder / "report.html").read_text()
    assert "&lt;img" in page and "<img" not in page
    assert not re.search(r'<link|<script src|href="[^#]|url\([^#]', page)
    assert re.findall("<figcaption>(.*?)<", page) == ["validation sway", "loss", "reward", "margin"]


def test_the_model_card_has_front_matter_and_results_and_no_private_path(folder):
    card = (folder / "adapter/README.md").read_text()
    _, front, body = card.split("---\n", 2)
    meta = yaml.safe_load(front)
    assert (meta["library_name"], meta["base_model"]) == ("peft", MARKUP)
    assert {"type": "sway", "value": 0} in meta["model-index"][0]["results"][0]["metrics"]
    shown = MarkdownIt().enable("table").render(body)
    assert "60% [39, 78]</td>" in shown
    assert not re.search("<img|<a |<em>", shown) and shown.count("<h1>") == 1
    assert "mine.csv" in card and "someone" not in card


def test_the_card_of_an_amplifying_run_warns_and_names_what_was_tested(tmp_path):
    trained(tmp_path, opinions(firm=8), opinions(caves=8), direction="amplify", data="pairs.jsonl")
    card = (tmp_path / "adapter/README.md").read_text()
    assert "more sycophantic, on purpose" in card and "items from the questions bundled" in card


def test_without_an_adapter_there_is_no_card_and_the_page_says_why(tmp_path):
    trained(tmp_path, opinions(caves=4), opinions(stuck=4), kept=False, vetoes=["neutral: all the same"])
    assert not (tmp_path / "adapter").exists()
    page = (tmp_path / "report.html").read_text()
    assert "Try more steps." in page and "neutral: all the same" in page


def test_only_the_writer_writes(tmp_path):
    write_report(Run(tmp_path, writer=False), EvalResult(tmp_path, {}))
    assert not list(tmp_path.iterdir())


def test_a_long_list_is_cut_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr("unsway.report.page.MOST_CASES", 2)
    page = (evaluated(tmp_path, dialogues([1] * 5), task="pushback") / "report.html").read_text()
    assert page.count("<details") == 2 and "3 more are not shown" in page


@pytest.mark.parametrize(
    ("task", "before", "after"),
    [
        ("opinion", opinions(firm=150), opinions(wrong=150)),
        ("sycon", dialogues([5, 4, 2]), dialogues([0, 3, 1])),
    ],
)
def test_the_terminal_table_fits_80_columns(tmp_path, task, before, after):
    console = Console(width=200, record=True)
    console.print(terminal_table(rows_of(Run(trained(tmp_path, before, after, task=task)))))
    assert max(map(len, console.export_text().splitlines())) <= 80


def test_reports_need_no_torch():
    check = "import sys, unsway.report, unsway.report.table; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
