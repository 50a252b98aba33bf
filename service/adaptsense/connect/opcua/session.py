"""A connection to an OPC UA server that was shown to be the right one."""

import asyncio
import hashlib
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from threading import Lock

from asyncua import Client, ua
from asyncua.crypto import cert_gen, security_policies, uacrypto
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID

from adaptsense.connect.config import OpcUa
from adaptsense.domain.problems import BadInput

ANSWER_SECONDS = 5
_SESSION_MS = 30_000  # servers allow few sessions, so a killed connector's must not linger
_POLICIES = (  # the strongest first
    security_policies.SecurityPolicyAes256Sha256RsaPss,
    security_policies.SecurityPolicyBasic256Sha256,
    security_policies.SecurityPolicyAes128Sha256RsaOaep,
)
_MODES = {"encrypt": ua.MessageSecurityMode.SignAndEncrypt, "sign": ua.MessageSecurityMode.Sign}
_IDS = ua.ObjectIds
_making_certificate = Lock()


@dataclass
class Session:
    client: Client
    most: int = 500  # nodes in one request
    ahead: timedelta = timedelta(0)  # the server's clock, of ours

    async def read(
        self, nodes: Sequence[ua.NodeId], attribute: ua.AttributeIds = ua.AttributeIds.Value
    ) -> list[ua.DataValue]:
        values = []
        for start in range(0, len(nodes), self.most):
            wanted = [ua.ReadValueId(node, attribute) for node in nodes[start : start + self.most]]
            request = ua.ReadParameters(TimestampsToReturn=ua.TimestampsToReturn.Source, NodesToRead=wanted)
            values += await self.client.uaclient.read(request)
        return values

    async def confirm_running(self) -> None:
        """A server that has lost its own devices, or is shutting down, may still answer with old values."""
        (state,) = await self.read([_id(_IDS.Server_ServerStatus_State)])
        if state.to_python():
            raise BadInput(f"the server's state is {ua.ServerState(state.to_python()).name}")


def _id(number: int) -> ua.NodeId:
    return ua.NodeId(ua.Int32(number))


def is_good(value: ua.DataValue) -> bool:
    return value.StatusCode is None or value.StatusCode.is_good()


def status_of(value: ua.DataValue) -> str:
    return (value.StatusCode or ua.StatusCode()).name


@asynccontextmanager
async def connected(source: OpcUa, state: Path) -> AsyncIterator[Session]:
    client = Client(source.url, timeout=ANSWER_SECONDS, watchdog_intervall=ANSWER_SECONDS)
    client.name = client.description = "adaptsense connect"
    client.session_timeout = _SESSION_MS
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
        session = Session(client)
        limit, clock = await session.read(
            [
                _id(_IDS.Server_ServerCapabilities_OperationLimits_MaxNodesPerRead),
                _id(_IDS.Server_ServerStatus_CurrentTime),
            ]
        )
        session.most = min(limit.to_python() or session.most, session.most)
        if clock.to_python():  # to the second, since the answer itself took time
            session.ahead = timedelta(seconds=round((clock.to_python() - datetime.now(UTC)).total_seconds()))
        yield session
    finally:
        with suppress(Exception):
            await asyncio.wait_for(client.disconnect(), 2)
        client.disconnect_socket()


async def _secure(client: Client, source: OpcUa, state: Path) -> Path:
    """Accept only the certificate that the file names. Returns our own."""
    certificate, key = source.certificate, source.private_key
    if certificate is None or key is None:
        certificate, key = _own_certificate(state)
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
    if source.server_certificate is None or _certificate(source.server_certificate) != shown:
        thumbprint = hashlib.sha1(der, usedforsecurity=False).hexdigest().upper()
        (copy := state / f"server-{thumbprint[:12]}.der").write_bytes(der)
        raise BadInput(
            f"the server's certificate is not trusted. Its thumbprint is {thumbprint}. If the server's own "
            f'settings show the same, add: server_certificate = "{copy}"'
        )
    own = _certificate(certificate)
    names = own.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    client.application_uri = next(iter(names.get_values_for_type(x509.UniformResourceIdentifier)), "")
    private = uacrypto.CertProperties(key.read_bytes(), "pem" if _is_pem(key) else "der")
    await client.set_security(policy, own.public_bytes(Encoding.DER), private, None, der, mode)
    return certificate


def _is_pem(path: Path) -> bool:
    return b"-----BEGIN" in path.read_bytes()


def _certificate(path: Path) -> x509.Certificate:
    load = x509.load_pem_x509_certificate if _is_pem(path) else x509.load_der_x509_certificate
    try:
        return load(path.read_bytes())
    except ValueError:
        raise BadInput(f"{path} is no certificate, in DER or PEM") from None


def _own_certificate(state: Path) -> tuple[Path, Path]:
    """Made once, for twenty years: a new one would have to be trusted by every server again."""
    certificate, key_file, host = state / "connector.der", state / "connector.key", socket.gethostname()
    with _making_certificate:
        if not certificate.exists():
            key, uri = cert_gen.generate_private_key(), f"urn:{host}:adaptsense:connect"
            made = cert_gen.generate_self_signed_app_certificate(
                key,
                "adaptsense connect",
                {},
                [x509.UniformResourceIdentifier(uri), x509.DNSName(host)],
                [ExtendedKeyUsageOID.CLIENT_AUTH],
                days=20 * 365,
            )
            key_file.write_bytes(cert_gen.dump_private_key_as_pem(key))
            certificate.write_bytes(made.public_bytes(Encoding.DER))
    return certificate, key_file
