"""What the deployers' tests ask of a report or a token."""

from clearance.kube import review
from clearance.kube.connection import Connection
from clearance.kube.kinds import DEPLOYMENT


def texts(report, name):
    return " | ".join(line.text for line in report.lines if line.name == name)


def notices(report, check):
    return [finding.message for finding in report.findings if finding.check == check]


def may_deploy(kubeconfig, namespace):
    return review.allows(Connection(kubeconfig).open(), "create", DEPLOYMENT, namespace)
