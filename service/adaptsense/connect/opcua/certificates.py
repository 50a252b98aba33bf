"""Read certificates, and make the connector's own."""

import socket
from datetime import UTC, datetime, timedelta
from pathlib import Path
from threading import Lock

from asyncua.crypto import cert_gen
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from adaptsense.domain.problems import BadInput

_YEAR = timedelta(days=365)
_making = Lock()


def is_pem(path: Path) -> bool:
    return b"-----BEGIN" in path.read_bytes()


def load_certificate(path: Path) -> x509.Certificate:
    load = x509.load_pem_x509_certificate if is_pem(path) else x509.load_der_x509_certificate
    try:
        return load(path.read_bytes())
    except ValueError:
        raise BadInput(f"{path} is no certificate, in DER or PEM") from None


def own_certificate(state: Path) -> tuple[Path, Path]:
    """With its key. Made once, for twenty years: a new one would have to be trusted by every server again."""
    certificate, key_file = state / "connector.der", state / "connector.key"
    with _making:
        if not certificate.exists():
            key = cert_gen.generate_private_key()
            key_file.touch(0o600)
            key_file.write_bytes(cert_gen.dump_private_key_as_pem(key))
            certificate.write_bytes(_self_signed(key).public_bytes(Encoding.DER))
    return certificate, key_file


def _self_signed(key: RSAPrivateKey) -> x509.Certificate:
    """As OPC UA Part 6, 6.2.2 asks. asyncua's own would be an authority's, and valid only from now."""
    host, now, public = socket.gethostname(), datetime.now(UTC), key.public_key()
    name = x509.Name(
        [
            x509.NameAttribute(NameOID.COMMON_NAME, "adaptsense connect"),
            x509.NameAttribute(NameOID.ORGANIZATION_NAME, host),
        ]
    )
    start = now - _YEAR  # for servers whose clock is behind
    builder = x509.CertificateBuilder(
        name, name, public, x509.random_serial_number(), start, now + 20 * _YEAR
    )
    for extension in (
        x509.SubjectAlternativeName(
            [x509.UniformResourceIdentifier(f"urn:{host}:adaptsense:connect"), x509.DNSName(host)]
        ),
        x509.BasicConstraints(ca=False, path_length=None),
        x509.KeyUsage(
            digital_signature=True,
            content_commitment=True,
            key_encipherment=True,
            data_encipherment=True,
            key_cert_sign=True,
            key_agreement=False,
            crl_sign=False,
            encipher_only=False,
            decipher_only=False,
        ),
        x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH]),
        x509.SubjectKeyIdentifier.from_public_key(public),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(public),
    ):
        builder = builder.add_extension(extension, critical=False)
    return builder.sign(key, SHA256())
