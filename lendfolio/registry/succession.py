"""Which champion followed which, by the log of decisions. It holds though versions are deleted from MLflow."""

from collections.abc import Iterator

from lendfolio.registry.decisions import CROWNING, Decision
from lendfolio.registry.version import Version


def successions(decisions: list[Decision]) -> list[tuple[Decision, Version | None]]:
    """Each decision with the champion at the time, whose checksum is empty if only a colleague's log has it."""
    bundles: dict[int, str] = {}
    pairs = []
    for decision in decisions:
        number = decision["previous"]
        pairs.append((decision, Version(number, bundles.get(number, "")) if number else None))
        bundles[decision["version"]] = decision["bundle"]
    return pairs


def lineage(decisions: list[Decision], champion: Version) -> Iterator[Version]:
    """The version that its promotion replaced, then the one that that one's replaced, and so on."""
    for decision, earlier in reversed(successions(decisions)):
        if earlier and decision["action"] == "promoted" and champion.is_same(_subject(decision)):
            champion = earlier
            yield earlier


def withdrawals(decisions: list[Decision]) -> list[Version]:
    withdrawn: list[Version] = []
    for decision, earlier in successions(decisions):
        if earlier and decision["action"] == "rolled back":
            withdrawn.append(earlier)
        if decision["action"] in CROWNING:
            withdrawn = [version for version in withdrawn if not version.is_same(_subject(decision))]
    return list(dict.fromkeys(withdrawn))


def _subject(decision: Decision) -> Version:
    return Version(decision["version"], decision["bundle"])
