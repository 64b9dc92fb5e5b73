"""The command `nightrank experiments`."""

from eval_core.cli.shared_options import CONFIG, Config, Json
from eval_core.errors import InputError


def experiments(as_json: Json = False, config: Config = CONFIG) -> None:
    """Say which offline metric has predicted your A/B tests.

    It sets each test in the file of [experiments] against the newest stored run before its start, and publishes the
    table `experiment_agreement`. For a test without such a run, it prints the command that would make one.

    \b
    Example:
      nightrank experiments
    """
    from eval_core.cli.output import say
    from eval_core.cli.printing.agreement import print_agreement
    from eval_core.configuration import read_configuration
    from eval_core.pipeline.inspecting.experiment_review import review_experiments

    configuration = read_configuration(config)
    review = review_experiments(configuration)
    print_agreement(review.experiments, configuration, as_json=as_json)
    for note in review.notes:
        say(note, stderr=True)
    if review.faults:
        raise InputError("\n".join(review.faults))
