"""Runs the `clearance` command in this process, which is fast."""

import json

from click.testing import CliRunner

from clearance.cli.main import main


def clearance(*arguments, env=None):
    return CliRunner().invoke(main, list(map(str, arguments)), env=env, catch_exceptions=False)


def check(*arguments, env=None):
    """The exit status and the findings."""
    result = clearance("check", "--format=json", *arguments, env=env)
    return result.exit_code, json.loads(result.stdout)["findings"]


def of_severity(findings, severity):
    return sorted(
        (finding["check"], finding["subject"]) for finding in findings if finding["severity"] == severity
    )
