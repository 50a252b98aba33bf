"""One HTML file that carries the dashboard's own scripts and its data, and loads nothing."""

import base64
import hashlib
import html
import json
from string import Template

from pydantic_core import to_json

from adaptsense.dashboard.assets import STATIC, files, report_policy
from adaptsense.domain.data import Json

_PAGE = Template("""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="$policy">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>$title</title>
<link rel="icon" href="data:,">
<style>$style</style>
</head>
<body>
<header class="bar"><span class="brand">adaptsense</span><span>$kind</span></header>
<main>
<h1>$title</h1>
<section class="recommendation $look"><h2>$advice</h2><p>$reasons</p></section>
<div id="body" class="stack"></div>
</main>
<script type="application/json" id="data">$data</script>
<script nonce="$nonce">$libraries</script>
<script type="importmap" nonce="$nonce">$imports</script>
<script type="module" nonce="$nonce">import "adaptsense/$module.js";</script>
</body>
</html>
""")


def page(module: str, data: Json, **texts: str) -> str:
    """The module draws the data, below `kind`, `title`, `advice` and `reasons`, which need no JavaScript.

    `look` has the classes of the advice's box.
    """
    # Without "<", no text in the data can end its element.
    carried = to_json(data, inf_nan_mode="null").decode().replace("<", "\\u003c")
    nonce = hashlib.sha256(repr((carried, texts)).encode()).hexdigest()  # so no text in the file can know it
    imports = {
        f"adaptsense/{path.name}": "data:text/javascript;base64,"
        + base64.b64encode(path.read_bytes()).decode()
        for path in sorted(STATIC.glob("*.js"))
    }
    return _PAGE.substitute(
        {name: html.escape(text) for name, text in texts.items()},
        policy=report_policy(nonce),
        nonce=nonce,
        style=(STATIC / "style.css").read_text(encoding="utf-8"),
        data=carried,
        libraries=";\n".join(
            files()[name].read_text(encoding="utf-8") for name in ("plotly.min.js", "vue.js")
        ),
        imports=json.dumps({"imports": imports}),
        module=module,
    )


def review(data: Json) -> str:
    name, verdict = data["sensor"]["name"], data["sensor"]["verdict"]
    texts = {"title": name, "advice": verdict["title"], "reasons": verdict["text"]}
    return page("review", data, kind="Sensor review", look=f"notice {verdict['level']}", **texts)


def framed(page: str) -> str:
    """For a notebook, whose own styles and scripts must not meet the page's."""
    style = "width: 100%; height: 720px; border: 0"
    return (
        f'<iframe sandbox="allow-scripts allow-downloads" style="{style}" '
        f'srcdoc="{html.escape(page)}"></iframe>'
    )
