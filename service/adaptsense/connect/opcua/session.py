"""A connection to an OPC UA server that was shown to be the right one."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from asyncua import Client, ua
from asyncua.crypto import security_policies, uacrypto
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from adaptsense.connect.config import OpcUa
from adaptsense.connect.opcua.certificates import is_pem, load_certificate, own_certificate
from adaptsense.connect.opcua.namespaces import Namespaces
from adaptsense.domain.problems import BadInput

_PORT = 4840
_MOST_NODES = 500  # in one request
_SESSION_SECONDS = 30  # servers allow few sessions, so a killed connector's must not linger
_NEVER_SECONDS = 1e9
_POLICIES = (  # the strongest first
    security_policies.SecurityPolicyAes256Sha256RsaPss,
    security_policies.SecurityPolicyBasic256Sha256,
    security_policies.SecurityPolicyAes128Sha256RsaOaep,
)
_MODES = {"encrypt": ua.MessageSecurityMode.SignAndEncrypt, "sign": ua.MessageSecurityMode.Sign}
_IDS = ua.ObjectIds
T = TypeVar("T")


class Chunks:
    """Asks about many nodes in requests that the server takes, whether or not it states its limit."""

    def __init__(self, limit: int | None = None) -> None:
        self._size = min(limit or _MOST_NODES, _MOST_NODES)

    async def ask(
        self, request: Callable[[Sequence[ua.NodeId]], Awaitable[Sequence[T]]], nodes: Sequence[ua.NodeId]
    ) -> list[T]:
        answers: list[T] = []
        while some := nodes[len(answers) : len(answers) + self._size]:
            try:
                answer = await request(some)
            except ua.UaStatusCodeError as error:
                if error.code != ua.StatusCodes.BadTooManyOperations or len(some) == 1:
                    raise
                self._size = len(some) // 2
                continue
            if len(answer) != len(some):
                raise BadInput(f"the server gave {len(answer)} answers for {len(some)} nodes")
            answers += answer
        return answers


class Session:
    def __init__(self, client: Client, namespaces: Namespaces) -> None:
        self.client, self._namespaces = client, namespaces
        self.ahead = timedelta(0)  # the server's clock, of ours
        self.uris: list[str] = []  # its namespaces
        self._reads, self.monitoring = Chunks(), Chunks()
        self._nodes: dict[str, ua.NodeId] = {}

    async def start(self) -> None:
        most_read, most_monitored, clock, uris = await self._standard(
            _IDS.Server_ServerCapabilities_OperationLimits_MaxNodesPerRead,
            _IDS.Server_ServerCapabilities_OperationLimits_MaxMonitoredItemsPerCall,
            _IDS.Server_ServerStatus_CurrentTime,
            _IDS.Server_NamespaceArray,
        )
        self._reads, self.monitoring = Chunks(most_read), Chunks(most_monitored)
        if clock:  # to the second, since the answer itself took time
            self.ahead = timedelta(seconds=round((clock - datetime.now(UTC)).total_seconds()))
        if not uris:
            raise BadInput("the server does not show its namespaces; let this user read its NamespaceArray")
        self.uris = [uri or "" for uri in uris]
        await self._namespaces.accept(self.uris, self._count_variables)
        self._nodes = self._namespaces.locate(self.uris)

    def node(self, text: str) -> ua.NodeId:
        """One that the file names. This is the only way from the file's ids to the server's."""
        return self._nodes[text]

    async def read(
        self,
        nodes: Sequence[ua.NodeId],
        attribute: ua.AttributeIds = ua.AttributeIds.Value,
        age: timedelta = timedelta(0),
    ) -> list[ua.DataValue]:
        """The server may answer from its cache with values up to that `age`, and spare its devices."""

        async def request(some: Sequence[ua.NodeId]) -> list[ua.DataValue]:
            wanted = [ua.ReadValueId(node, attribute) for node in some]
            return await self.client.uaclient.read(
                ua.ReadParameters(age / timedelta(milliseconds=1), ua.TimestampsToReturn.Source, wanted)
            )

        return await self._reads.ask(request, nodes)

    async def confirm(self) -> ua.ServerState:
        """Raises if the file's namespaces have changed, as when a running server loads a new program."""
        state, listed = await self._standard(_IDS.Server_ServerStatus_State, _IDS.Server_NamespaceArray)
        if (uris := [uri or "" for uri in listed or ()]) != self.uris:
            same = self._namespaces.meanings(uris) == self._namespaces.meanings(self.uris)
            if not same or self._namespaces.locate(uris) != self._nodes:
                raise BadInput("the server's namespaces have changed, so the session is ended")
            self.uris = uris
        return ua.ServerState(state or 0)

    async def confirm_running(self) -> None:
        """A server that has lost its own devices, or is shutting down, may still answer with old values."""
        if (state := await self.confirm()) != ua.ServerState.Running:
            raise BadInput(f"the server's state is {state.name}")

    async def _standard(self, *numbers: int) -> list[Any]:
        """The values of nodes that the standard defines."""
        return [value.to_python() for value in await self.read([ua.NodeId(ua.Int32(n)) for n in numbers])]

    async def _count_variables(self, nodes: Sequence[ua.NodeId]) -> int:
        classes = await self.read(nodes, ua.AttributeIds.NodeClass)
        return sum(is_good(each) and each.to_python() == ua.NodeClass.Variable for each in classes)


def is_good(value: ua.DataValue) -> bool:
    return value.StatusCode is None or value.StatusCode.is_good()


def status_of(value: ua.DataValue) -> str:
    return (value.StatusCode or ua.StatusCode()).name


@asynccontextmanager
async def connected(source: OpcUa, state: Path, namespaces: Namespaces) -> AsyncIterator[Session]:
    url, seconds = urlsplit(source.url), source.timeout.total_seconds()
    if url.port is None:
        url = url._replace(netloc=f"{url.netloc.removesuffix(':')}:{_PORT}")
    # The link watches the server itself. asyncua's watchdog would give up on a slow one before the timeout.
    client = Client(url.geturl(), timeout=seconds, watchdog_intervall=_NEVER_SECONDS)
    client.name = client.description = "adaptsense connect"
    client.session_timeout = round(1000 * max(_SESSION_SECONDS, 2 * seconds))
    if source.user:
        client.set_user(source.user)
        client.set_password(source.password or "")
    own = await _secure(client, source, state) if source.security != "none" else None
    try:
        await client.connect()
    except (
        ua.UaError,
        ConnectionError,
        TimeoutError,
        AssertionError,
    ) as error:  # the last: a refused channel
        if own is None or any(word in str(error) for word in ("BadUserAccess", "BadIdentity", "BadTooMany")):
            raise
        cause = str(error) or "the secure channel was refused"
        raise BadInput(f"{cause}. Does the server trust the connector's certificate, {own}?") from None
    try:
        session = Session(client, namespaces)
        await session.start()
        yield session
    finally:
        with suppress(Exception):
            await asyncio.wait_for(client.disconnect(), 2)
        client.disconnect_socket()


async def _secure(client: Client, source: OpcUa, state: Path) -> Path:
    """Accept only the certificate that the file names. Returns our own."""
    certificate, key = source.certificate, source.private_key
    if certificate is None or key is None:
        certificate, key = own_certificate(state)
    mode, endpoints = _MODES[source.security], await client.connect_and_get_server_endpoints()
    offers = {each.SecurityPolicyUri: each for each in endpoints if each.SecurityMode == mode}
    if (policy := next((policy for policy in _POLICIES if policy.URI in offers), None)) is None:
        offered = {
            f"{e.SecurityMode.name.rstrip('_')} {e.SecurityPolicyUri.partition('#')[2]}" for e in endpoints
        }
        raise BadInput(
            f'the server has no current policy for security = "{source.security}". It offers '
            f'{", ".join(sorted(offered))}. On a network that you trust, set security = "none"'
        )
    shown = uacrypto.x509_from_der(offers[policy.URI].ServerCertificate)
    if shown is None:
        raise BadInput("the server shows no certificate")
    der = shown.public_bytes(Encoding.DER)
    if source.server_certificate is None or load_certificate(source.server_certificate) != shown:
        thumbprint = hashlib.sha1(der, usedforsecurity=False).hexdigest().upper()
        (copy := state / f"server-{thumbprint[:12]}.der").write_bytes(der)
        raise BadInput(
            f"the server's certificate is not trusted. Its thumbprint is {thumbprint}. If the server's own "
            f'settings show the same, add: server_certificate = "{copy}"'
        )
    own = load_certificate(certificate)
    names = own.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    client.application_uri = next(iter(names.get_values_for_type(x509.UniformResourceIdentifier)), "")
    private = uacrypto.CertProperties(key.read_bytes(), "pem" if is_pem(key) else "der")
    await client.set_security(policy, own.public_bytes(Encoding.DER), private, None, der, mode)
    return certificate
