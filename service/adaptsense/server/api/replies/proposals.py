"""Changes that wait for a second admin key."""

from datetime import datetime
from typing import Any

from adaptsense.server.admin.proposing import Kind, Status
from adaptsense.server.api.replies import ReplyModel
from adaptsense.server.api.replies.sensors import RevisionEffects


class Proposed(ReplyModel):
    proposal: int


class Decision(ReplyModel):
    actor: str
    time: datetime
    reason: str
    key_made_by: str | None


class Proposal(Proposed):
    time: datetime
    actor: str
    reason: str
    kind: Kind
    body: dict[str, Any]
    revision: int
    """The one that it was made from."""
    status: Status
    outdated: bool
    """It is pending, but could undo a later change, and so can only be rejected."""
    dry_run: RevisionEffects
    """As of when it was proposed."""
    decision: Decision | None


class ProposalList(ReplyModel):
    proposals: list[Proposal]
