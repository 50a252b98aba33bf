// Signing in, choosing the page by the address, and polling.
// A page is `{node, poll}`. It gets `refresh`, which polls again at once.
import { Problem, get, session } from "adaptsense/api.js";
import { connectPage } from "adaptsense/connect.js";
import { newSensorPage } from "adaptsense/create.js";
import { el, field, fill, notice } from "adaptsense/dom.js";
import { sentence } from "adaptsense/format.js";
import { labPage } from "adaptsense/lab.js";
import { modelsPage } from "adaptsense/models.js";
import { overviewPage } from "adaptsense/overview.js";
import { dropCharts } from "adaptsense/plot.js";
import { sensorPage } from "adaptsense/sensor.js";
import { settingsPage } from "adaptsense/settings.js";

const POLL_MS = 2000;
const HUNG_MS = 5000;
const ROUTES = [
  [/^#\/new$/, newSensorPage],
  [/^#\/sensors\/(\w[\w.-]*)$/, sensorPage],
  [/^#\/sensors\/(\w[\w.-]*)\/models$/, modelsPage],
  [/^#\/sensors\/(\w[\w.-]*)\/lab$/, labPage],
  [/^#\/sensors\/(\w[\w.-]*)\/settings$/, settingsPage],
  [/^#\/sensors\/(\w[\w.-]*)\/connect$/, connectPage],
  [/^/, overviewPage],
];
const [main, menu, connection] = ["page", "menu", "connection"].map((id) => document.getElementById(id));
let visit = null; // the page on show, with its poll's state

function open() {
  const [, key] = /^#key=(.*)$/.exec(location.hash) ?? [];
  if (key !== undefined) {
    history.replaceState(null, "", "#/");
    session.key = new URLSearchParams(`key=${key.replace(/[+&]/g, encodeURIComponent)}`).get("key");
  }
  if (!session.key) return signIn();
  if (/[^ -~]/.test(session.key)) return signIn("The key in this link is cut short or damaged.");
  document.title = "adaptsense";
  if (!session.who) {
    return show({ node: el("div"), poll: async () => ((session.who = await get("whoami")), open()) });
  }
  const [pattern, page] = ROUTES.find(([pattern]) => pattern.test(location.hash));
  show(page(pattern.exec(location.hash)[1], poll));
}

function show(page) {
  clearTimeout(visit?.timer);
  visit = { page };
  dropCharts(main);
  main.replaceChildren(page.node);
  scrollTo(0, 0);
  connected();
  showMenu();
  if (page.poll) poll();
}

/** One poll at a time. One that is asked for meanwhile follows at once. */
async function poll() {
  const mine = visit;
  if (mine.polling) return void (mine.again = true);
  clearTimeout(mine.timer);
  [mine.polling, mine.again] = [true, false];
  const hung = new Problem(0, { detail: "the service does not answer" });
  const alarm = setTimeout(() => mine === visit && failed(hung), HUNG_MS);
  try {
    await mine.page.poll();
    mine.answered = new Date();
    if (mine === visit) connected();
  } catch (error) {
    if (mine === visit) failed(error);
  }
  clearTimeout(alarm);
  mine.polling = false;
  if (mine === visit) mine.timer = setTimeout(() => document.hidden || poll(), mine.again ? 0 : POLL_MS);
}

function connected() {
  fill(connection);
  main.classList.remove("stale");
}

function failed(error) {
  if (!(error instanceof Problem)) reportError(error);
  if (error.status === 401) return signIn("This key is unknown or revoked. It may have expired.");
  if (error.status === 403 || error.status === 404) {
    return show({
      node: notice("neutral", sentence(error.message), el("a", { href: "#/" }, "Back to the overview")),
    });
  }
  const age = visit.answered
    ? `What you see is from ${visit.answered.toLocaleTimeString("en-GB", { timeZoneName: "short" })}. `
    : "";
  const advice = "Check that adaptsense is running, and read its log. This page keeps trying.";
  fill(
    connection,
    notice(
      "bad",
      error.status === 0 ? "Disconnected" : "This page is not up to date",
      `${sentence(error.message)} ${age}${advice}`,
    ),
  );
  main.classList.add("stale");
}

function showMenu() {
  const { who } = session;
  const link = (href, text) =>
    el("a", { href, "aria-current": (location.hash || "#/") === href && "page" }, text);
  const own = who && [
    el("span.key", `Key: ${who.name} (${who.scope}${who.sensor ? ` on ${who.sensor}` : ""})`),
    el("button", { onclick: () => signIn() }, "Sign out"),
  ];
  fill(
    menu,
    who && link("#/", "Overview"),
    who && session.creates && link("#/new", "New sensor"),
    link("docs", "API"),
    own,
  );
}

function signIn(refusal) {
  session.key = null;
  document.title = "adaptsense";
  const input = el("input", {
    type: "password",
    required: true,
    pattern: "[ -~]+",
    title: "A key is plain ASCII.",
  });
  const submit = (event) => {
    event.preventDefault();
    session.key = input.value.trim();
    open();
  };
  const form = el(
    "form.card.narrow.stack",
    { onsubmit: submit },
    el("h1", "Sign in"),
    refusal && notice("bad", refusal),
    field("API key", input),
    el("button.primary", "Sign in"),
    el(
      "p.hint",
      "The service printed its admin key when it first started. To make another, run ",
      el("code.nowrap", "adaptsense keys create NAME --scope admin"),
      " on its machine.",
    ),
  );
  show({ node: form });
  input.focus();
}

addEventListener("hashchange", open);
document.addEventListener("visibilitychange", () => document.hidden || !visit?.page.poll || poll());
// Feeds load beside the poll, and try again by themselves. A lost connection, key or sensor is left to the poll.
addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof Problem)) return;
  event.preventDefault();
  if (event.reason.status >= 422) failed(event.reason);
});
addEventListener("DOMContentLoaded", open);
