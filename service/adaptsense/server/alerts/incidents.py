"""Which of a verdict's changes are worth a message.

An incident is a run of findings on one topic. It ends only after a calm spell, so a state that flaps is one.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

from adaptsense.domain.data import Json
from adaptsense.server.queries.verdict import LEVELS, TOPICS

_GRACE_SHARE = 0.2  # of the calm spell: a single doubtful row is no incident
_AT_ONCE = (("value", "bad"), ("held", "caution"), ("limit", "caution"))
_URGENT = ("bad", "caution")


@dataclass
class Incident:
    since: int
    calm_since: int | None = None
    told: str | None = None  # the gravest level that a message has named


def advance(
    sensor: str, verdict: Json, stored: Mapping[str, Json], now: int, calm: int
) -> tuple[Json, list[Json]]:
    """The incidents by topic after this verdict, and the messages to send. Times are in microseconds."""
    incidents = {topic: Incident(**incident) for topic, incident in stored.items()}
    gravest: dict[str, Json] = {}
    for finding in verdict["findings"]:  # the gravest come first
        if finding["level"] in _URGENT:
            gravest.setdefault(finding["topic"], finding)
    news, ended = [], []
    for topic, finding in gravest.items():
        incident = incidents.setdefault(topic, Incident(now))
        incident.calm_since = None
        ripe = (topic, finding["level"]) in _AT_ONCE or now - incident.since >= _GRACE_SHARE * calm
        if ripe and LEVELS.index(finding["level"]) < LEVELS.index(incident.told or "good"):
            incident.told = finding["level"]
            news.append(finding)
    for topic in sorted(incidents.keys() - gravest.keys()):
        incident = incidents[topic]
        incident.calm_since = incident.calm_since or now
        if now - incident.calm_since >= calm:
            ended += [TOPICS[topic]] if incidents.pop(topic).told else []
    messages = []
    if news:
        body = "\n".join(f"{finding['title']}. {finding['text']}" for finding in news)
        kind = "failure" if news[0]["level"] == "bad" else "warning"
        messages.append({"title": f"{sensor}: {news[0]['title']}", "body": body, "kind": kind})
    if ended:
        title = f"{sensor}: {'Partly recovered' if gravest else 'Recovered'}"
        body = (
            f"No more trouble with {' or '.join(ended)}.\nThe verdict now: "
            f"{verdict['title']}. {verdict['text']}"
        )
        messages.append({"title": title, "body": body, "kind": "success"})
    return {topic: asdict(incident) for topic, incident in incidents.items()}, messages
