"""Turn the file's node ids into those of one session, or refuse where they may mean other nodes now.

A namespace's URI lasts, but its index may change whenever the server starts. An index that has changed is not
followed, because the file may have been edited for the old order or for the new one.
"""

import json
import os
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from threading import Lock
from typing import Any
from urllib.parse import unquote

from asyncua import ua

from adaptsense.connect.config import OpcUa
from adaptsense.connect.sources import identity
from adaptsense.domain.problems import BadInput

NOWHERE = ua.NodeId()
"""Stands for a node whose namespace the server lacks. No node has this id."""
CountVariables = Callable[[Sequence[ua.NodeId]], Awaitable[int]]
_saving = Lock()


class Namespaces:
    """Remembers, for one server, which URI each `ns=` of the file stood for. Make it before the spool."""

    def __init__(self, source: OpcUa, state: Path) -> None:
        self._written = [node for write in source.write for node in write.nodes.values()]
        self._nodes = {text: ua.NodeId.from_string(text) for text in [*source.tags.values(), *self._written]}
        self._file = state / f"namespaces-{identity(source.url)}.json"
        with _saving:
            if not self._file.exists():
                # A connector that ran here before may have seen another order, of which there is no record.
                self._save({"ran_before": (state / "spool.db").exists(), "uris": {}})

    def locate(self, uris: list[str]) -> dict[str, ua.NodeId]:
        """By its text in the file, each node's id on a server with these namespaces."""
        located = {}
        for text, node in self._nodes.items():
            index = _index(node, uris)
            located[text] = NOWHERE if index is None else _in_namespace(node, index)
        return located

    def absent(self, uris: list[str]) -> str | None:
        """Says which of the file's namespaces the server lacks, if any."""
        names = {
            f"nsu={_uri(node)}" if _uri(node) else f"ns={node.NamespaceIndex}"
            for node in self._nodes.values()
            if _index(node, uris) is None
        }
        there = ", ".join(map(_prefix, uris[1:]))
        return f"the server has no {', '.join(sorted(names))}. It has {there}" if names else None

    def meanings(self, uris: list[str]) -> dict[int, str]:
        """The URI of each index that the file uses. Index 0 is the standard's own, and never changes."""
        used = {node.NamespaceIndex for node in self._nodes.values() if not _uri(node)}
        return {index: uris[index] for index in sorted(used) if 0 < index < len(uris)}

    def advice(self, uris: list[str]) -> list[str]:
        return [
            f"ns={index} is {uri}. Write {_prefix(uri)} in its place, which holds if the server renumbers"
            for index, uri in self.meanings(uris).items()
        ]

    async def accept(self, uris: list[str], count: CountVariables) -> None:
        """Raises BadInput unless the file's nodes are surely the ones that were meant."""
        meanings, memory = self.meanings(uris), self._load()
        new = {str(index): uri for index, uri in meanings.items() if str(index) not in memory["uris"]}
        for index, uri in meanings.items():
            if (before := memory["uris"].get(str(index), uri)) != uri:
                raise BadInput(
                    f"ns={index} was {before}, and is now {uri}, so nothing is read or written. "
                    f"In the file, replace ns={index} with {_prefix(before)}, or with the URI that you mean"
                )
            if memory["ran_before"] and str(index) in new:
                await self._refuse_twins(index, uris, count)
        self._refuse_double_use(uris)
        if new:
            with _saving:
                memory = self._load()  # another source may use this server too
                self._save(memory | {"uris": new | memory["uris"]})

    async def _refuse_twins(self, index: int, uris: list[str], count: CountVariables) -> None:
        """Without a record, an index is sure only if no other namespace fits the file's nodes as well."""
        nodes = [node for node in self._nodes.values() if not _uri(node) and node.NamespaceIndex == index]
        counts = {i: await count([_in_namespace(node, i) for node in nodes]) for i in range(1, len(uris))}
        if twins := [uris[i] for i, found in counts.items() if i != index and found >= max(counts[index], 1)]:
            raise BadInput(
                f"ns={index} is now {uris[index]}, but {twins[0]} has such nodes too, and there is no record "
                f"of which it was before, so nothing is read or written. In the file, replace ns={index} "
                f"with the one that you mean: {' or '.join(map(_prefix, [uris[index], *twins]))}"
            )

    def _refuse_double_use(self, uris: list[str]) -> None:
        """The file alone cannot show that an `ns=` and an `nsu=` name the same node."""
        located = self.locate(uris)
        for text in self._written:
            node = located[text]
            if node != NOWHERE and (same := [t for t in located if t != text and located[t] == node]):
                raise BadInput(f"{text} is written, so it cannot also be used as {same[0]}")

    def _load(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._file.read_bytes()))
        except (FileNotFoundError, ValueError):
            return {"ran_before": True, "uris": {}}

    def _save(self, memory: dict[str, Any]) -> None:
        draft = self._file.with_suffix(f".{os.getpid()}")
        with draft.open("w") as file:
            json.dump(memory, file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._file)


def _uri(node: ua.NodeId) -> str | None:
    return getattr(node, "NamespaceUri", None)


def _index(node: ua.NodeId, uris: list[str]) -> int | None:
    if uri := _uri(node):
        return next((uris.index(form) for form in (unquote(uri), uri) if form in uris), None)
    return node.NamespaceIndex if 0 <= node.NamespaceIndex < len(uris) else None


def _in_namespace(node: ua.NodeId, index: int) -> ua.NodeId:
    return ua.NodeId(node.Identifier, ua.Int16(index), node.NodeIdType)


def _prefix(uri: str) -> str:
    """As a node id starts, where `%` and `;` are escaped."""
    return "nsu=" + uri.replace("%", "%25").replace(";", "%3B")
