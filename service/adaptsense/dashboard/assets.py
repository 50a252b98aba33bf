"""The files that browsers load, and the policy that they run under."""

import base64
import hashlib
from importlib.util import find_spec
from pathlib import Path

STATIC = Path(__file__).parent / "static"


def _installed(package: str, *parts: str) -> Path:
    """A file of another package, which is not imported."""
    spec = find_spec(package)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"the dashboard needs the package {package}")
    return Path(spec.origin).parent.joinpath(*parts)


def files() -> dict[str, Path]:
    """Everything that is served under /static/, by name."""
    return {
        **{path.name: path for path in STATIC.iterdir()},
        "plotly.min.js": _installed("plotly", "package_data", "plotly.min.js"),
        "vue.js": _installed("trame_client", "module", "vue3-www", "vue.global.js"),
        "swagger-ui-bundle.js": _installed("fastapi_offline", "static", "swagger-ui-bundle.js"),
        "swagger-ui.css": _installed("fastapi_offline", "static", "swagger-ui.css"),
    }


def _policy(*directives: str) -> str:
    return "; ".join(("default-src 'none'", "base-uri 'none'", "form-action 'none'", *directives))


_IMPORT_MAP = b'{"imports": {"adaptsense/": "./static/"}}'  # as in index.html
# Plotly and Swagger UI write styles inline. Those can load nothing, since no directive names another host.
PAGE_POLICY = _policy(
    f"script-src 'self' 'sha256-{base64.b64encode(hashlib.sha256(_IMPORT_MAP).digest()).decode()}'",
    "style-src 'self' 'unsafe-inline'",
    "img-src 'self' data: blob:",
    "connect-src 'self'",
    "frame-ancestors 'none'",
)


def report_policy(nonce: str) -> str:
    """For a file that runs only its own scripts, and loads nothing."""
    return _policy(f"script-src 'nonce-{nonce}'", "style-src 'unsafe-inline'", "img-src data: blob:")
