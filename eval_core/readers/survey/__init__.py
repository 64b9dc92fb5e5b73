"""Guess how to read a log that has no configuration yet. Only here are columns guessed from their values."""

from eval_core.readers.survey.guesses import Guess, Option
from eval_core.readers.survey.surveying import Survey, survey_log

__all__ = ["Guess", "Option", "Survey", "survey_log"]
