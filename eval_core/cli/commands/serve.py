"""The command `nightrank serve`."""

from pathlib import Path

from eval_core.cli.shared_options import CONFIG, Config


def serve(config: Config = CONFIG) -> None:
    """Run the night on a schedule, until it is stopped.

    It deploys the nightly flow, at the time that [schedule] sets, and the retraining check, which runs the gate
    whenever a training job announces a model. It uses the Prefect server of PREFECT_API_URL, or else starts one.

    \b
    Example:
      nightrank serve -c /srv/shop/nightrank.toml
    """
    from eval_core.cli.output import say
    from eval_core.configuration import read_configuration

    configuration = read_configuration(config)

    from eval_core.flows.deployments import MODEL_TRAINED, keep_deployed
    from eval_core.flows.notifications import project_name

    def announce(url: str, password_file: Path | None) -> None:
        schedule = configuration.schedule
        say(f"Serving '{project_name(configuration)}' with the Prefect API at {url}", "bold")
        if password_file:
            say(f"Its password, for the UI and for PREFECT_API_AUTH_STRING, is in {password_file}")
        say(f"The nightly flow runs at '{schedule.cron}', {schedule.timezone or configuration.timezone}.")
        say(f"The retraining check runs on each {MODEL_TRAINED} event. Ctrl-C stops both.")

    keep_deployed(configuration, announce)
