"""Chromium for tests and benchmarks, with a record of what must not happen in it."""

import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

LAPTOP, TABLET = {"width": 1366, "height": 768}, {"width": 768, "height": 1024}
PATIENCE_MS = 120_000
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def find_chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def chromium():
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=_FLAGS)
        yield browser
        browser.close()


class Tab:
    """A page with storage of its own. `faults` lists console errors, dialogs and requests to other hosts."""

    def __init__(self, browser, viewport=LAPTOP, **options):
        self.page = browser.new_page(viewport=viewport, **options)
        self.page.set_default_timeout(PATIENCE_MS)
        self.faults, self.requests, self._hosts = [], [], {""}
        self.page.on("console", lambda message: message.type == "error" and self.faults.append(message.text))
        self.page.on("pageerror", lambda error: self.faults.append(f"{error} {error.stack}"))
        self.page.on("dialog", lambda dialog: (self.faults.append(dialog.message), dialog.dismiss()))
        self.page.on("request", self._requested)

    def _requested(self, request):
        self.requests.append(request)
        if urlsplit(request.url).netloc not in self._hosts:
            self.faults.append(f"a request to {request.url}")

    def open(self, url):
        self._hosts.add(urlsplit(url).netloc)  # the page that is left may still poll its own
        self.page.goto(url)
        return self.page

    def signed_in(self, service, route="/", key=None):
        page = self.open(f"{service.url}/#key={key or service.key}")
        expect(page.get_by_role("heading", name="Overview")).to_be_visible()
        return self.go(route)

    def go(self, route):
        self.page.evaluate("route => { location.hash = route }", route)
        return self.page

    def card(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def chart(self, title):
        return self.card(title).locator(".js-plotly-plot")

    def traces(self, title):
        """A chart's lines by name, once it is drawn."""
        expect(self.chart(title)).to_be_visible()
        return {trace.get("name"): trace for trace in self.chart(title).evaluate("chart => chart.data")}

    def until_chart(self, title, condition):
        """Wait until this JavaScript expression about `chart` holds."""
        chart = self.chart(title)
        for _ in range(PATIENCE_MS // 100):
            if chart.evaluate(f"chart => Boolean({condition})"):
                return
            self.page.wait_for_timeout(100)
        raise TimeoutError(f"{title} never had {condition}")

    def drag_across(self, title, start, end):
        """Zoom a chart to the part between two shares of its width."""
        area = self.chart(title).locator(".nsewdrag")
        area.scroll_into_view_if_needed()
        box, mouse = area.bounding_box(), self.page.mouse
        middle = box["y"] + box["height"] / 2
        mouse.move(box["x"] + start * box["width"], middle)
        mouse.down()
        mouse.move(box["x"] + end * box["width"], middle, steps=3)
        mouse.up()


def forgive(tab, *statuses):
    """Chromium logs every refused request, even one that the page expects."""
    refused = [fault for fault in tab.faults if any(str(status) in fault for status in statuses)]
    assert refused
    tab.faults[:] = [fault for fault in tab.faults if fault not in refused]
