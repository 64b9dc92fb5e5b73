"""A task from outside the package is told in its own words, and its runs stay readable once it is gone."""

from dataclasses import replace
from typing import ClassVar

import pytest

from eval_core.tasks import TASKS, Count
from eval_core.tasks.user import User
from tests.support.report import DATE, Page, shop


@pytest.fixture
def letters():
    class Letters(User):
        name = "letters"
        title = "A letter for each user"
        counts: ClassVar = {"letters_lost": Count("letters were lost in the post", "users", "fault")}

        def cut(self, shard):
            cut = super().cut(shard)
            return replace(cut, counts=cut.counts | {"letters_lost": len(shard.user_ids) // 4})

    yield
    TASKS.pop("letters", None)


def test_its_words_and_counts_reach_the_terminal_and_the_page(folder, letters):
    shop(folder, {"mine": 36}, 'task = "letters"\n')
    lost = "10 (25.0%) letters were lost in the post."
    assert lost in folder.command("check", "--date", DATE).stdout
    assert lost in folder.command("run", "--date", DATE, "--no-prefect").stdout
    page = Page(folder)
    assert page.answer["scope"].startswith("A letter for each user, judged on")
    assert lost in page.notices

    del TASKS["letters"]
    shop(folder, {"mine": 36})
    page = Page(folder)
    assert page.answer["scope"].startswith("letters, judged on")
    assert page.answer["title"] == "mine is best"
    assert "letters were lost in the post" in str(page.day["quality"]["counts"])
    assert "mine is clearly ahead of popular" in folder.command("diff", "mine", "popular").stdout
