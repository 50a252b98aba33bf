"""Tells a body's form from its bytes, and opens it as a `Table`."""

import gzip
import io
import re
import zlib

from charset_normalizer import from_bytes

from adaptsense.domain.names import name_key
from adaptsense.domain.problems import BadInput
from adaptsense.tables.ingest.columns.names import known_keys
from adaptsense.tables.ingest.formats.arff import open_arff
from adaptsense.tables.ingest.formats.delimited import open_delimited
from adaptsense.tables.ingest.formats.documents import open_json
from adaptsense.tables.ingest.formats.frames import open_frame
from adaptsense.tables.ingest.formats.metrics import is_line_protocol, open_line_protocol
from adaptsense.tables.ingest.formats.workbook import open_workbook
from adaptsense.tables.ingest.known_files import known_choices
from adaptsense.tables.ingest.limits import MAX_BODY_BYTES, MAX_DOCUMENT_BYTES, MIB, enforce, expansion_limit
from adaptsense.tables.ingest.table import Frame, Parsing, RawTable

_HEAD_BYTES = 65_536
_JSON = re.compile(r'\s*(?:\{\s*["}]|\[\s*[{\[\]])')  # not every bracket: Ignition's names start with one
_ARFF = re.compile(r"^[ \t]*@relation\s", re.IGNORECASE | re.MULTILINE)


def open_table(parsing: Parsing, content_type: str | None) -> RawTable:
    if isinstance(data := parsing.data, Frame):
        return open_frame(parsing, data)
    enforce(len(data), MAX_BODY_BYTES, "bytes")
    if data.startswith(b"\x1f\x8b"):
        data = _gunzip(data)
    if data.startswith(b"PK\x03\x04"):
        return open_workbook(parsing, data)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        from adaptsense.tables.ingest.formats.old_workbook import open_old_workbook

        return open_old_workbook(parsing, data)
    if data.startswith(b"PAR1") and (data.endswith(b"PAR1") or b"\0" in data[:64]):
        from adaptsense.tables.ingest.formats.parquet import open_parquet

        return open_parquet(parsing, data)
    if (content_type or "").startswith("multipart/"):
        raise BadInput("Send the file itself as the body, not a form: with curl, --data-binary @FILE.")
    encoding = parsing.settings.encoding or _known_encoding(parsing, data) or _encoding(data)
    try:
        head = data[:_HEAD_BYTES].decode(encoding, "ignore").lstrip("\ufeff").replace("\r", "\n")
        if _JSON.match(head) or ("json" in (content_type or "") and head.lstrip().startswith(("{", "["))):
            opener = open_json
        elif _ARFF.search(head):
            opener = open_arff
        elif is_line_protocol(head):
            opener = open_line_protocol
        else:
            return open_delimited(parsing, data, encoding)
        enforce(len(data), MAX_DOCUMENT_BYTES, "bytes", "Send it in several parts, or as CSV.")
        return opener(parsing, io.TextIOWrapper(io.BytesIO(data), encoding).read().lstrip("\ufeff"))
    except UnicodeError:
        raise BadInput(f"The text is not in {encoding}. Check the setting `encoding`.") from None


def _known_encoding(parsing: Parsing, data: bytes) -> str | None:
    """That of one of the sensor's first files, unless the sensor's names show better in a usual one."""
    encodings = known_choices(parsing, "encoding")
    if not encodings or data.isascii() or b"\0" in data[:8]:
        return None
    names = {name for file in parsing.habits.files for name in file.names} | known_keys(parsing)

    def fit(encoding: str) -> int:
        try:
            head = name_key.__wrapped__(data.decode(encoding)[:_HEAD_BYTES])
        except UnicodeError:
            return -1
        return sum(name in head for name in names)

    best = max(["utf_8", *encodings, "cp1252"], key=fit)
    if best not in encodings or fit(best) < 0:
        return None
    parsing.note(f"The text was read as {best}, like one of the sensor's first files.")
    return best


def _encoding(data: bytes) -> str:
    wide = b"\0" in data[:8]
    if data.isascii() and not wide:
        return "utf_8"
    candidates = ["utf_16", "utf_32", "utf_16_le", "utf_16_be"] if wide else ["utf_8", "utf_16", "cp1252"]
    matches = from_bytes(data, cp_isolation=candidates, threshold=10, preemptive_behaviour=False)
    if not matches:
        raise BadInput("This is no text in UTF-8, UTF-16 or Windows-1252. If it is text, set `encoding`.")
    return max(matches, key=lambda match: match.encoding == "utf_8").encoding  # valid UTF-8 is no accident


def _gunzip(data: bytes) -> bytes:
    """Measures before it keeps anything, so that a bomb costs no memory."""
    limit, size = expansion_limit(len(data), MAX_BODY_BYTES), 0
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            while block := file.read(MIB):
                size += len(block)
                enforce(size, limit, "bytes once decompressed", "Send it in several parts, or uncompressed.")
            file.seek(0)
            return file.read(size)
    except (OSError, EOFError, zlib.error) as error:
        raise BadInput(f"The gzip data is damaged: {error}.") from None
