"""The address that a client used, where a proxy stands between.

Any sender's `X-Forwarded-*` headers count, since a proxy in a container has no fixed address. They decide
nothing but the addresses in that sender's own reply.
"""

import re

from starlette.datastructures import Headers
from starlette.types import Scope

_PREFIX = re.compile(r"(/[\w~-][\w.~-]*)+", re.ASCII)
_HOST = re.compile(r"([\w.-]+|\[[\da-fA-F:.]+\])(:\d{1,5})?", re.ASCII)


def restore_address(scope: Scope, headers: Headers) -> None:
    """Afterwards a request's `url` and `base_url` are the client's. A malformed header is ignored."""

    def forwarded(part: str) -> str:
        """A chain of proxies makes a list, which starts with what the client asked for."""
        return headers.get(f"x-forwarded-{part}", "").partition(",")[0].strip()

    if (scheme := forwarded("proto").lower()) in ("http", "https"):
        scope["scheme"] = scheme
    if _HOST.fullmatch(host := forwarded("host")):
        others = [header for header in scope["headers"] if header[0] != b"host"]
        scope["headers"] = [*others, (b"host", host.encode())]
    if _PREFIX.fullmatch(prefix := forwarded("prefix").rstrip("/")):
        scope["root_path"], scope["path"] = prefix, prefix + scope["path"]
        scope["raw_path"] = prefix.encode() + scope["raw_path"]
