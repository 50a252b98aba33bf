// Signing in, and choosing the page by the address. A page is a component that gets the sensor's `name`.
import { get, session } from "adaptsense/api.js";
import { ConnectPage } from "adaptsense/connect.js";
import { NewSensorPage } from "adaptsense/create.js";
import { bound, component, el, field, mount, notice, reactive, ref, watch } from "adaptsense/dom.js";
import { sentence } from "adaptsense/format.js";
import { LabPage } from "adaptsense/lab.js";
import { ModelsPage } from "adaptsense/models.js";
import { OverviewPage } from "adaptsense/overview.js";
import { connection, polled } from "adaptsense/polling.js";
import { SensorPage } from "adaptsense/sensor.js";
import { SettingsPage } from "adaptsense/settings.js";

const ROUTES = [
  [/^#\/new$/, NewSensorPage],
  [/^#\/sensors\/(\w[\w.-]*)$/, SensorPage],
  [/^#\/sensors\/(\w[\w.-]*)\/models$/, ModelsPage],
  [/^#\/sensors\/(\w[\w.-]*)\/lab$/, LabPage],
  [/^#\/sensors\/(\w[\w.-]*)\/settings$/, SettingsPage],
  [/^#\/sensors\/(\w[\w.-]*)\/connect$/, ConnectPage],
  [/^/, OverviewPage],
];
const [address, refusal] = [ref(""), ref(null)];
const isGone = () => [403, 404].includes(connection.problem?.status);

function signIn(key, because = null) {
  Object.assign(connection, { problem: null, answered: null });
  refusal.value = because;
  session.use(key);
}

function followAddress() {
  const [, given] = /^#key=(.*)$/.exec(location.hash) ?? [];
  if (given !== undefined) {
    history.replaceState(null, "", "#/");
    const key = new URLSearchParams(`key=${given.replace(/[+&]/g, encodeURIComponent)}`).get("key");
    if (/[^ -~]/.test(key)) signIn(null, "The key in this link is cut short or damaged.");
    else signIn(key);
  }
  Object.assign(connection, { problem: null, answered: null });
  [address.value, document.title] = [location.hash || "#/", "adaptsense"];
  scrollTo(0, 0);
}

const SignIn = component([], () => {
  const typed = reactive({ key: "" });
  const submit = (event) => (event.preventDefault(), signIn(typed.key.trim()));
  const rules = { type: "password", required: true, pattern: "[ -~]+", title: "A key is plain ASCII." };
  return () =>
    el(
      "form.card.narrow.stack",
      { onsubmit: submit },
      el("h1", "Sign in"),
      refusal.value && notice("bad", refusal.value),
      field(
        "API key",
        el("input", { ...rules, ...bound(typed, "key"), onVnodeMounted: (own) => own.el.focus() }),
      ),
      el("button.primary", "Sign in"),
      el(
        "p.hint",
        "The service printed its admin key when it first started. To make another, run ",
        el("code.nowrap", "adaptsense keys create NAME --scope admin"),
        " on its machine.",
      ),
    );
});

/** Shows nothing, and asks whose key it is until the service answers. */
const Identifying = component([], () => {
  const who = polled(() => get("whoami"));
  watch(who, () => (session.who = who.value));
  return () => null;
});

function page() {
  if (!session.key) return SignIn();
  if (!session.who) return Identifying({ key: session.key });
  if (isGone())
    return notice(
      "neutral",
      sentence(connection.problem.message),
      el("a", { href: "#/" }, "Back to the overview"),
    );
  const [pattern, Page] = ROUTES.find(([each]) => each.test(address.value));
  return Page({ key: address.value, name: pattern.exec(address.value)[1] });
}

function trouble() {
  const { problem, answered } = connection;
  if (!problem || isGone()) return null;
  const age = answered
    ? `What you see is from ${answered.toLocaleTimeString("en-GB", { timeZoneName: "short" })}. `
    : "";
  const advice = "Check that adaptsense is running, and read its log. This page keeps trying.";
  const title = problem.status === 0 ? "Disconnected" : "This page is not up to date";
  return notice("bad", title, `${sentence(problem.message)} ${age}${advice}`);
}

function menu() {
  const { who } = session;
  const link = (href, text) => el("a", { href, "aria-current": address.value === href && "page" }, text);
  return [
    who && link("#/", "Overview"),
    who && session.creates && link("#/new", "New sensor"),
    link("docs", "API"),
    who && el("span.key", `Key: ${who.name} (${who.scope}${who.sensor ? ` on ${who.sensor}` : ""})`),
    who && el("button", { onclick: () => signIn(null) }, "Sign out"),
  ];
}

watch(
  () => connection.problem,
  (problem) => problem?.status === 401 && signIn(null, "This key is unknown, revoked or expired."),
);
addEventListener("hashchange", followAddress);
addEventListener("DOMContentLoaded", () => {
  session.use();
  followAddress();
  mount(document.getElementById("app"), () => [
    el("header.bar", el("a.brand", { href: "#/" }, "adaptsense"), el("nav", { id: "menu" }, menu())),
    el("div", { id: "connection", role: "alert" }, trouble()),
    el(trouble() ? "main.stale" : "main", { id: "page" }, page()),
  ]);
});
