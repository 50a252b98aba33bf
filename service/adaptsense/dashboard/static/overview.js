// A site's sensors at a glance, those that need attention first.
import { ago, get, session } from "adaptsense/api.js";
import {
  badge,
  bound,
  button,
  component,
  computed,
  el,
  empty,
  reactive,
  select,
  small,
  table,
} from "adaptsense/dom.js";
import { NONE, count, entry, errorText, limitsFor, outputsOf, valueOf } from "adaptsense/format.js";
import { fed, polled } from "adaptsense/polling.js";
import { alarms, severity } from "adaptsense/trust.js";

const HEADINGS = [
  "Sensor",
  "Verdict",
  "Latest prediction",
  "Trend",
  "#Served error",
  "#Last lab value's",
  "Last row",
];
const LEVELS = { bad: "Do not use", caution: "Need attention", neutral: "Not proven", good: "Good" };
const PAGE = 30; // lines, and as many more each time that the user asks
const [WIDTH, HEIGHT] = [130, 26]; // of a small trend

// They outlast a visit to a sensor's page.
const wanted = reactive({ words: "", level: "", area: "" });

export const OverviewPage = component([], () => {
  const [site, view] = [polled(() => get("overview")), reactive({ pages: 1 })];
  const found = computed(() => (site.value?.sensors ?? []).filter(matchesSearch));
  const kept = computed(() =>
    found.value
      .filter(({ verdict }) => !wanted.level || verdict.level === wanted.level)
      .sort((a, b) => severity(a.verdict) - severity(b.verdict)),
  );
  const shown = computed(() => kept.value.slice(0, PAGE * view.pages));
  const names = () => (shown.value.length ? shown.value.map(({ name }) => name) : null);
  const trends = fed(
    names,
    () => shown.value.map(({ latest }) => latest?.id),
    async () => {
      const parts = Array.from({ length: Math.ceil(names().length / PAGE) }, (_, at) =>
        names().slice(at * PAGE, (at + 1) * PAGE),
      );
      return Object.assign(
        {},
        ...(await Promise.all(parts.map((sensor) => get("overview/trends", { sensor })))),
      );
    },
  );

  function list({ sensors }) {
    const advice = session.creates
      ? "Choose New sensor, and drop a historian export with some lab results in it."
      : "Sign in with an admin key to make one from a historian export.";
    if (!sensors.length)
      return el("section.card", el("div.empty", el("h2", "There is no sensor yet"), el("p", advice)));
    const left = kept.value.length - shown.value.length;
    return [
      el("div.toolbar", counts(found.value), filters(sensors)),
      el(
        "section.card.sensors",
        { "aria-label": "Sensors" },
        shown.value.length
          ? table(
              HEADINGS,
              shown.value.map((sensor) => line(sensor, entry(trends.last, sensor.name))),
            )
          : empty("No sensor matches."),
        left > 0 && button(`Show more (${left} left)`, () => (view.pages += 1)),
      ),
    ];
  }

  return () =>
    el(
      "div.stack",
      el(
        "div.toolbar",
        el("h1", "Overview"),
        el(
          "span.hint",
          site.value &&
            `${count(site.value.sensors.length, "sensor")}, ${count(site.value.workers, "worker")}`,
        ),
        el("div.last", session.creates && el("a.button.primary", { href: "#/new" }, "New sensor")),
      ),
      site.value && list(site.value),
    );
});

function matchesSearch({ name, area, targets, verdict }) {
  const text = [name, area, ...targets, verdict.title].join(" ").toLowerCase();
  const words = wanted.words.toLowerCase().split(/\s+/);
  return (!wanted.area || area === wanted.area) && words.every((word) => text.includes(word));
}

/** Each count is a filter too. */
const counts = (sensors) =>
  el(
    "div.counts",
    { role: "group", "aria-label": "Verdicts" },
    Object.entries(LEVELS).map(([level, text]) => {
      const own = sensors.filter(({ verdict }) => verdict.level === level).length;
      const choose = () => (wanted.level = wanted.level === level ? "" : level);
      return el(
        `button.${own ? level : "neutral"}`,
        { type: "button", "aria-pressed": String(wanted.level === level), onclick: choose },
        el("strong", own),
        ` ${text}`,
      );
    }),
  );

function filters(sensors) {
  const areas = [...new Set([wanted.area, ...sensors.map(({ area }) => area)].filter(Boolean))].sort();
  const options = [["", "All areas"], ...areas.map((area) => [area, area])];
  return el(
    "div.last.tools",
    areas.length > 0 && select("Area", options, wanted.area, (area) => (wanted.area = area)),
    el("input", { type: "search", "aria-label": "Search", placeholder: "Search", ...bound(wanted, "words") }),
  );
}

function line(sensor, trend) {
  const { name, area, verdict, latest, served } = sensor;
  const each = (cell) => outputsOf(sensor).map((output) => el("div.target", cell(output)));
  const value = (output) => [
    el("span.hint", `${output.numeric ? output.name : output.title} `),
    el("strong", output.numeric ? `${valueOf(latest, output)} ${output.unit ?? ""}`.trim() : latest.state),
    " ",
    alarms(latest, output),
  ];
  const work = [
    sensor.started && sensor.pending > 0 && `${count(sensor.pending, "step")} to do`,
    sensor.waiting > 0 && `${count(sensor.waiting, "label")} waiting`,
    sensor.failures > 0 && count(sensor.failures, "failure"),
  ].filter(Boolean);
  const cells = [
    [el("a", { href: `#/sensors/${name}` }, el("strong", name)), area && small(area)],
    [
      el("span", { title: verdict.text }, badge(verdict.level, verdict.title)),
      work.length > 0 && small(work.join(", ")),
    ],
    latest ? each(value) : NONE,
    each((output) => output.numeric && smallTrend(entry(trend, output.name), output, latest?.grade)),
    each((output) => errorText(served, output)),
    each((output) => errorText(served.last_value, output)),
    el("span.nowrap", ago(sensor.row_received)),
  ];
  return { key: name, cells };
}

/** The latest values, on a scale that takes in the limits. */
function smallTrend(values, output, grade) {
  const scaled = (value) => (output.log ? Math.log(value) : value);
  const drawn = (numbers) =>
    numbers
      .filter((each) => each !== null)
      .map(scaled)
      .filter(Number.isFinite);
  const [points, limits] = [drawn(values ?? []), drawn(limitsFor(output, grade))];
  if (points.length < 2) return null;
  const [low, high] = [Math.min(...points, ...limits), Math.max(...points, ...limits)];
  const y = (value) =>
    (high > low ? 2 + ((HEIGHT - 4) * (high - value)) / (high - low) : HEIGHT / 2).toFixed(1);
  const path = points.map((value, at) => `${((WIDTH * at) / (points.length - 1)).toFixed(1)},${y(value)}`);
  return el(
    "svg.trend",
    { width: WIDTH, height: HEIGHT, role: "img", "aria-label": `Trend of ${output.name}` },
    limits.map((limit) => el("line", { x1: 0, x2: WIDTH, y1: y(limit), y2: y(limit) })),
    el("polyline", { points: path.join(" ") }),
  );
}
