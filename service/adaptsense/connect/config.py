"""The connector's file."""

import os
import re
import tomllib
from collections import Counter
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from asyncua import ua
from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, ValidationInfo, model_validator

from adaptsense.connect.reporting import hide
from adaptsense.domain.names import name_key
from adaptsense.domain.problems import BadInput
from adaptsense.domain.settings.base import Settings
from adaptsense.domain.settings.duration import Duration
from adaptsense.domain.settings.reading import FileOptions
from adaptsense.domain.settings.sensor import NAME_PATTERN

MAX_FILE_BYTES = 4 << 20
_STALE_ROWS = 3
_LEAST_STALE = timedelta(seconds=3)


def _from_environment(text: str) -> str:
    def value(match: re.Match[str]) -> str:
        if not os.environ.get(match[1]):
            raise ValueError(f"the environment variable {match[1]} is not set")
        return os.environ[match[1]]

    return re.sub(r"\$\{(\w+)\}", value, text)


def _existing_file(path: Path, info: ValidationInfo) -> Path:
    found = (info.context or {})["folder"] / path.expanduser()
    if not found.is_file():
        raise ValueError(f"there is no file {found}")
    return found


def _node(text: str) -> str:
    try:
        node = ua.NodeId.from_string(text)
    except ua.UaError:
        raise ValueError(f"{text!r} is no node id, such as ns=2;s=TI101 or nsu=urn:unit;s=TI101") from None
    if getattr(node, "ServerIndex", None):
        raise ValueError(f"{text!r} is a node of another server; give that server a source of its own")
    return text


def _node_key(text: str) -> tuple[object, object]:
    """Equal for two spellings of one node."""
    node = ua.NodeId.from_string(text)
    return getattr(node, "NamespaceUri", None) or node.NamespaceIndex, node.Identifier


def _url(*schemes: str) -> AfterValidator:
    def check(url: str) -> str:
        try:
            parts = urlsplit(url)
            fits = parts.scheme in schemes and parts.hostname and parts.port != 0 and "@" not in url
        except ValueError:
            fits = False
        if not fits:
            raise ValueError(f"must look like {schemes[0]}://HOST:PORT, without a user or password")
        return url

    return AfterValidator(check)


Text = Annotated[str, AfterValidator(_from_environment)]
Secret = Annotated[Text, AfterValidator(hide)]
File = Annotated[Path, AfterValidator(_existing_file)]
Node = Annotated[str, AfterValidator(_node)]
Topic = Annotated[str, Field(pattern=r"^[^#+\x00]+$")]
SensorName = Annotated[str, Field(pattern=NAME_PATTERN)]
Period = Annotated[Duration, Field(ge=timedelta(seconds=0.1), le=timedelta(days=1))]


class Write(Settings):
    sensor: SensorName | None = None
    """By default, the source's only sensor."""
    target: str | None = None
    """By default, the sensor's only target."""
    stale: Period | None = None
    """How old a prediction may be. By default, three periods of the source that sends its rows."""
    ahead: Period | None = None
    """Write the forecast for that long after the newest row, in place of its prediction."""


class NodeWrite(Write):
    value: Node | None = None
    low: Node | None = None
    high: Node | None = None
    state: Node | None = None
    quality: Node
    heartbeat: Node

    @property
    def nodes(self) -> dict[str, str]:
        return self.model_dump(exclude=set(Write.model_fields), exclude_none=True)


class TopicWrite(Write):
    topic: Topic


class Source(Settings):
    sensors: list[SensorName] = Field(min_length=1, max_length=1000)
    send: Literal["rows", "labels"] = "rows"
    every: Period = timedelta(minutes=1)
    password: Secret | None = None

    @property
    def call(self) -> str:
        return "predict" if self.send == "rows" else "labels"


class _Device(Source):
    """A source that has tags, and can take predictions."""

    user: Text | None = None
    certificate: File | None = None
    private_key: File | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        tags, writes = getattr(self, "tags", {}), getattr(self, "write", [])
        if not tags and not writes:
            raise ValueError("name some `tags` to read, or something to `write`")
        keys = Counter(["time", *map(name_key, tags)])
        if twice := [name for name in tags if keys[name_key(name)] > 1]:
            raise ValueError(f"the tag {twice[0]!r} has the name of another tag, or of the time column")
        if (self.certificate is None) != (self.private_key is None):
            raise ValueError("give both `certificate` and `private_key`, or neither")
        if self.password and not self.user:
            raise ValueError("`password` needs `user`")
        if len(self.sensors) > 1 and any(write.sensor is None for write in writes):
            raise ValueError("this source has several sensors, so each `write` must name its `sensor`")
        return self


class OpcUa(_Device):
    kind: Literal["opcua"]
    url: Annotated[Text, _url("opc.tcp")]
    tags: dict[str, Node] = Field({}, max_length=2000)
    subscribe: bool = False
    security: Literal["encrypt", "sign", "none"] = "encrypt"
    server_certificate: File | None = None
    timeout: Annotated[Period, Field(le=timedelta(minutes=10))] = timedelta(seconds=15)
    """How long the server may take over one request."""
    fill: Duration = timedelta(days=7)
    """The longest gap that is filled from the server's history."""
    delay: Duration = timedelta(0)
    """For labels: how long after its sample a result appears."""
    write: list[NodeWrite] = Field([])

    @model_validator(mode="after")
    def _is_safe(self) -> Self:
        if self.security == "none" and (self.server_certificate or self.certificate):
            raise ValueError('with security = "none" no certificate is used; remove one or the other')
        written = [node for write in self.write for node in write.nodes.values()]
        uses = Counter(map(_node_key, [*written, *set(self.tags.values())]))
        if twice := [node for node in written if uses[_node_key(node)] > 1]:
            raise ValueError(
                f"{twice[0]} is written, so it cannot also be read or written for something else"
            )
        return self


class Broker(_Device):
    """A source that speaks MQTT."""

    url: Annotated[Text, _url("mqtts", "mqtt")]
    client_id: Annotated[Text, Field(min_length=1)] | None = None
    ca: File | None = None
    write: list[TopicWrite] = Field([])

    @property
    def topics(self) -> set[str]:
        """Those that it reads by name."""
        return set()

    @model_validator(mode="after")
    def _is_safe(self) -> Self:
        if (self.ca or self.certificate) and not self.url.startswith("mqtts"):
            raise ValueError("certificates are only used with an mqtts:// address")
        uses = Counter([*(write.topic for write in self.write), *self.topics])
        if twice := [write.topic for write in self.write if uses[write.topic] > 1]:
            raise ValueError(
                f"{twice[0]} is written, so it cannot also be read or written for something else"
            )
        if any(topic.startswith("spBv1.0/") for topic in uses):
            raise ValueError('topics under spBv1.0/ are read with kind = "sparkplug", and never written')
        return self


def _short_for(key: str) -> BeforeValidator:
    return BeforeValidator(lambda tag: {key: tag} if isinstance(tag, str) else tag)


class TopicTag(Settings):
    topic: Topic
    field: str | None = None
    """In a JSON message; `a.b` is `b` inside `a`. By default the tag's own name, or else `value`."""
    on_change: bool | None = None
    """By default, as its source has it."""


class Mqtt(Broker):
    kind: Literal["mqtt"]
    tags: dict[str, Annotated[TopicTag, _short_for("topic")]] = Field({}, max_length=2000)
    time: str | None = None
    """The JSON field with a reading's own time."""
    quality: str | None = None
    """The JSON field with its quality. By default, one of the usual ones."""
    on_change: bool = False
    """Whether only changes are published, so that a tag's last message stands, even a retained one."""
    status: Topic | None = None
    """Where the device's last will says that it is offline."""

    @property
    def topics(self) -> set[str]:
        return {tag.topic for tag in self.tags.values()} | ({self.status} if self.status else set())

    def changes_only(self, tag: str) -> bool:
        own = self.tags[tag].on_change
        return self.on_change if own is None else own

    @model_validator(mode="after")
    def _fits_what_it_sends(self) -> Self:
        if self.send == "labels" and self.time is None:
            raise ValueError("lab results need `time`, the field that holds their sample time")
        if self.send == "labels" and any(map(self.changes_only, self.tags)):
            raise ValueError("`on_change` would repeat a lab result as new ones")
        if self.status in {tag.topic for tag in self.tags.values()}:
            raise ValueError("`status` cannot also be a tag's topic")
        return self


Device = Annotated[str, Field(pattern=r"^[^/#+\x00]*$")]


class MetricTag(Settings):
    metric: str = Field(min_length=1)
    device: Device | None = None
    """By default, its source's."""


class Sparkplug(Broker):
    kind: Literal["sparkplug"]
    send: Literal["rows"] = "rows"
    node: Topic
    device: Device = ""
    """If empty, the metrics are the node's own."""
    tags: dict[str, Annotated[MetricTag, _short_for("metric")]] = Field({}, max_length=2000)
    rebirth: bool = False
    """Whether the node may be asked to publish its births again."""

    @model_validator(mode="after")
    def _names_a_node(self) -> Self:
        if not re.fullmatch("[^/]+/[^/]+", self.node):
            raise ValueError("`node` must look like GROUP/EDGE_NODE")
        return self


class Sql(Source):
    kind: Literal["sql"]
    url: Text
    query: str
    cursor: str | None = None
    options: FileOptions = FileOptions()
    timeout: Period = timedelta(minutes=10)
    """For one run of the query."""
    corrections: bool = False
    """Whether a row that comes again with other readings replaces the stored one. It needs an admin key."""

    @model_validator(mode="after")
    def _cursor_fits_query(self) -> Self:
        if self.cursor is None and re.search(r"(?<![:\w]):since\b", self.query):
            raise ValueError("the query uses :since, so `cursor` must name the column that gives it")
        return self


class Config(Settings):
    service: Annotated[Text, _url("http", "https")]
    ca: File | None = None
    buffer_mb: float = Field(1024, gt=0)
    source: list[Annotated[OpcUa | Mqtt | Sparkplug | Sql, Field(discriminator="kind")]] = Field(min_length=1)
    sensor: dict[SensorName, dict[str, Any]] = Field({})
    """The settings with which `--onboard` creates a sensor that does not exist."""

    @property
    def sensors(self) -> list[str]:
        return list(dict.fromkeys(name for source in self.source for name in source.sensors))

    @property
    def writes(self) -> list[tuple[str, Write]]:
        """Each with its sensor."""
        return [(w.sensor or s.sensors[0], w) for s in self.source for w in getattr(s, "write", ())]

    def feeders(self, sensor: str) -> list[Source]:
        """The sources that send this sensor's rows."""
        reading = [source for source in self.source if isinstance(source, Sql) or source.tags]
        return [source for source in reading if source.send == "rows" and sensor in source.sensors]

    def stale(self, sensor: str, write: Write) -> timedelta:
        return write.stale or max(
            _LEAST_STALE, _STALE_ROWS * min(each.every for each in self.feeders(sensor))
        )

    @model_validator(mode="after")
    def _client_ids_differ(self) -> Self:
        ids = [
            (each.url, each.client_id) for each in self.source if isinstance(each, Broker) and each.client_id
        ]
        if len(set(ids)) < len(ids):
            raise ValueError("two sources have the same `client_id`, so their broker would drop each in turn")
        return self

    @model_validator(mode="after")
    def _writes_have_rows(self) -> Self:
        for sensor, _ in self.writes:
            if not self.feeders(sensor):
                raise ValueError(f"a prediction of {sensor} is to be written, but no source sends its rows")
        return self


def load(path: Path) -> Config:
    """Paths in the file count from its own folder."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise BadInput(f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB, so it is no connector's file")
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
        return Config.model_validate(document, context={"folder": path.resolve().parent})
    except UnicodeDecodeError:
        raise BadInput(f"{path} must be saved as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(f"{path} is not valid TOML: {error}") from None
    except ValidationError as error:
        raise BadInput(f"{path}: {'; '.join(map(_fault, error.errors()[:10]))}") from None


def _fault(error: Any) -> str:
    """Never with the value, which may be a secret. Lists are counted from 1."""
    place = " ".join(str(part + 1) if isinstance(part, int) else part for part in error["loc"])
    said = {
        "extra_forbidden": "there is no such key",
        "string_pattern_mismatch": "holds a character that is not allowed here, such as a wildcard",
    }
    return f"{place}: {said.get(error['type'], error['msg'].removeprefix('Value error, '))}".lstrip(": ")
