"""`--markdown`: what the terminal says, with users' text inert."""

import re
from html import unescape

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from eval_core.cli.blocks import Grid, Line
from eval_core.cli.markdown_file import write_markdown
from tests.support.report import DATE, shop

HOSTILE = "@team | <img src=x> [a](b) `c` *d* #1 :x: www.example.test"
PIECES = [*"\\`*_[]()<>&~|#$@:!-+=. 1a\n", "    ", "://", "www.", "&lt;", "---", "1. ", "<b>"]
PLAIN_TAGS = {"p", "strong", "br", "table", "thead", "tbody", "tr", "th", "td"}


def rendered(file):
    """Return the words that a reader sees. Nothing but paragraphs and tables may come of the file."""
    html = (
        MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(file.read_text(encoding="utf-8"))
    )
    assert set(re.findall(r"<(\w+)", html)) <= PLAIN_TAGS
    text = unescape(re.sub(r"<[^>]*>", " ", html))
    assert not re.search(r"://|www\.|(?<!\w)@\w|@[a-z]|#\d|:\w+:", text)
    return text.replace("\N{WORD JOINER}", "").split()


def words(printed):
    return re.sub("─+", "", printed).split()


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_stays_text(tmp_path, text):
    file = tmp_path / "answer.md"
    write_markdown(file, [Line(text), Line(text, "bold"), Grid.of(["a", "b"], [[text, "end"]])])
    assert rendered(file) == [*text.split(), *text.split(), "a", "b", *text.split(), "end"]


def test_run_and_gate_write_what_they_print(folder):
    shop(folder, {HOSTILE: 36, "__old__": 26}, "[gate]\nmin_users = 10\n")
    file = folder.path / "reports" / "answer.md"
    run = folder.command("run", "--date", DATE, "--until", "2024-03-11", "--no-prefect", "--markdown", file)
    assert rendered(file) == words(run.stdout)
    assert "ndcg@10" in file.read_text()
    arguments = ("gate", "__old__", "--baseline", HOSTILE, "--date", DATE)
    assert folder.command(*arguments, "--json", "--markdown", file).exit_code == 3
    assert rendered(file) == words(folder.command(*arguments).stdout)


@pytest.mark.parametrize("command", [("run", "--no-prefect"), ("gate", "new", "--baseline", "old")])
def test_a_refusal_replaces_an_earlier_answer(folder, command):
    file = folder.write("answer.md", ["PASS"])
    assert folder.configure("[lgo]").command(*command, "--markdown", file).exit_code == 2
    assert "unknown key 'lgo'" in " ".join(rendered(file))
    assert "PASS" not in file.read_text()
    for mistake in (["--date", "2026-13-02"], ["--dtae"]):
        file.write_text("PASS")
        assert folder.command(*command, *mistake, f"--markdown={file}").exit_code == 2
        assert "no answer" in file.read_text()
    refused = folder.command(*command, "--markdown", folder.config)
    assert (refused.exit_code, folder.config.read_text()) == (2, "[lgo]")


def test_a_refused_model_is_told_first(folder):
    shop(folder, {"sound": 30, "lost": 30})
    (folder.path / f"1/{DATE}.parquet").unlink()
    file = folder.path / "summary"
    assert folder.command("run", "--date", DATE, "--no-prefect", "--markdown", file).exit_code == 2
    assert file.read_text().startswith(f"**Error: {DATE}: The model 'lost' is refused.")
