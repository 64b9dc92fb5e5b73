"""The examples of the README, the docs and data/, as they stand there."""

import ast
import re
import shlex
import shutil
import tomllib
from importlib.util import find_spec
from pathlib import Path

import pytest
from typer.main import get_command

from benchmarks.libraries import write_data
from eval_core.cli.main import app
from eval_core.configuration import Configuration
from tests.support.project import Folder, nightrank
from tests.support.quoted import assert_quoted

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")
PAGES = [ROOT / "README.md", ROOT / "data" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These need a Prefect server or arguments. The tests of the flows and of the gate run them, or the like of them.
RUN_ELSEWHERE = re.compile(r"eval_core\.flows|from prefect|^# train\.py")
on_the_demo = pytest.mark.xdist_group("demo")


def blocks(language):
    for page in PAGES:
        for code in re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text(encoding="utf-8")):
            yield page, code


def examples(language):
    return [
        pytest.param(code, id=page.name) for page, code in blocks(language) if not RUN_ELSEWHERE.search(code)
    ]


def imported_packages(code):
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]


def commands():
    for _, code in blocks("sh"):
        for line in re.findall(r'(?m)^(?:\S*/)?nightrank ((?:"[^"]*"|\\\n|[^\n<])*)', code):
            yield shlex.split(
                line.replace("\\\n", "").replace("$date", "2026-03-01").replace("$today", "2026-03-08"),
                comments=True,
            )


@pytest.fixture(scope="module")
def evaluated(demo):
    folder = Folder(demo.config.parent)
    assert not folder.run(demo.last_date).faults
    write_data(folder.path)
    return folder


@on_the_demo
@pytest.mark.parametrize("code", examples("python"))
def test_python_runs(code, evaluated, monkeypatch):
    monkeypatch.chdir(evaluated.path)
    if absent := sorted({package for package in imported_packages(code) if not find_spec(package)}):
        pytest.skip(f"it needs {', '.join(absent)}")
    exec(code, {})


@on_the_demo
def test_queries_give_rows(evaluated):
    given = [words[1] for words in commands() if words[0] == "sql" and words[1] != "-"]
    for text in (*given, *(code for _, code in blocks("sql"))):
        assert len(evaluated.sql(text)), text


@pytest.mark.parametrize("words", list(commands()), ids=lambda words: words[0])
def test_commands_and_their_options_exist(words):
    context = get_command(app).commands[words[0]].make_context(words[0], words[1:])
    assert context.args == []


@pytest.mark.parametrize("code", examples("toml"))
def test_configurations_are_valid(code):
    assert Configuration.model_validate({"log": {"path": "log.csv"}} | tomllib.loads(code)).log.path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


@pytest.mark.parametrize(
    "config", sorted(ROOT.glob("data/*/*.toml")), ids=lambda file: f"{file.parent.name}/{file.stem}"
)
def test_samples_are_evaluated(config, tmp_path):
    copy = Folder(
        shutil.copytree(config.parent, tmp_path / "sample", ignore=shutil.ignore_patterns("warehouse"))
    )
    copy.configure(re.sub(r"(?m)^warehouse = .*", "", config.read_text(encoding="utf-8")))
    assert not copy.run().faults
    values = dict(copy.sql("select model, value from headline").rows())
    assert values["popular"] > values["random"] > 0


def test_the_readme_names_every_command_and_links_every_page():
    commands_table = README.partition("| To | Use |")[2].partition("\n\n")[0]
    assert set(re.findall(r"`(\w+)`", commands_table)) == get_command(app).commands.keys()
    assert {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")} <= set(
        re.findall(r"\(([^)#]+)\)", README)
    )


def test_the_readme_quotes_what_the_demo_prints(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    demo, check, gate = re.findall(r"(?ms)^```text\n(.*?)^```", README)
    assert_quoted(demo, nightrank("demo").stdout, tolerance=0.03)
    monkeypatch.chdir("nightrank-demo")
    assert_quoted(check, nightrank("check").stdout, tolerance=0.03)
    assert_quoted(gate, nightrank("gate", "als", "--baseline", "knn").stdout, tolerance=0.03)


@on_the_demo
def test_the_readme_goes_from_a_log_to_a_verdict(demo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("logs").symlink_to(demo.config.parent / "logs")
    steps = README.partition("## From your log to a verdict")[2].partition("\n## ")[0]
    printed = []
    for language, code in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", steps):
        if language == "sh":
            printed += (nightrank(*shlex.split(line, comments=True)[1:]).stdout for line in code.splitlines())
            continue
        with Path("shop.py" if language == "python" else "nightrank.toml").open("a") as file:
            file.write(code)
    _, check, run, gate = printed
    assert check.startswith("Ready to run: 1 model")
    assert "\ntrending " in run
    assert re.match("(PASS|FAIL|INCONCLUSIVE): trending against popular", gate)
