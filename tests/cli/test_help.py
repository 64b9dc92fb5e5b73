"""`--help` is enough to use each command."""

import re
import shlex

import pytest
from typer.main import get_command

from eval_core.cli.main import app
from tests.support.project import nightrank

COMMANDS = get_command(app).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_is_explained_and_every_example_is_valid(name):
    command = COMMANDS[name]
    assert [parameter.name for parameter in command.params if not parameter.help] == []
    examples = re.findall(rf"(?m)^ +nightrank {name}\b(.*)", nightrank(name, "--help").stdout)
    assert examples
    for example in examples:
        assert command.make_context(name, shlex.split(example)).args == []


def test_no_summary_is_cut_short():
    assert "..." not in nightrank("--help").stdout.partition("Commands:")[2]
