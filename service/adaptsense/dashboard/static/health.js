// What is wrong with the data: tags' faults, rejected rows, and lab results that wait for their row.
import { ago, get } from "adaptsense/api.js";
import { badge, card, component, el, empty, small, table } from "adaptsense/dom.js";
import { NONE, count, moment, number, percent, range } from "adaptsense/format.js";
import { fed } from "adaptsense/polling.js";

const LISTED = 50;
const BAD_TEXTS = 3;

export const HealthCards = component(["sensor"], (props) => {
  const path = () => `sensors/${props.sensor.name}`;
  // A request that is rejected whole changes no count, so look every ten seconds anyway.
  const health = fed(
    path,
    () => [props.sensor.rows, props.sensor.version, Math.floor(Date.now() / 10000)],
    () => get(`${path()}/tags`),
  );
  const waiting = fed(
    path,
    () => [props.sensor.waiting, props.sensor.batches],
    async () =>
      props.sensor.waiting ? (await get(`${path()}/labels`, { waiting: true, limit: LISTED })).labels : [],
  );
  const listed = (title, hint, body) => card(title, hint, el("div.limited", body));
  return () =>
    el(
      "div.stack",
      listed(
        "Tag health",
        "Faulty tags come first. A tag matters if the serving version uses it for any target.",
        health.value && (health.value.tags.length ? tagTable(health.value) : empty("There are no rows yet.")),
      ),
      el(
        "div.columns.even",
        listed(
          "Rejected data",
          "These rows or cells were not stored. Mend them at the source, and send them again.",
          health.value && rejections(health.value),
        ),
        listed(
          "Waiting lab results",
          "No row has their id or time yet. They count as soon as one arrives.",
          waiting.value && waitingResults(props.sensor, waiting.value),
        ),
      ),
    );
});

function rejections({ rejected }) {
  const rows = rejected.map(({ received, call, reason, row, column }) => [
    [el("span.nowrap", ago(received)), small(call)],
    [reason, small([row && `row ${row}`, column && `column ${column}`].filter(Boolean).join(", "))],
  ]);
  return rows.length ? table(["Received", "Reason"], rows) : empty("Nothing was rejected.");
}

function waitingResults(sensor, labels) {
  const rows = labels.map((label) => [
    label.id ?? moment(label.time, sensor.zone),
    label.target,
    number(label.value),
  ]);
  const more =
    sensor.waiting > rows.length && small(`The first ${rows.length} of ${count(sensor.waiting, "result")}.`);
  return rows.length
    ? [table(["Sample", "Target", "#Value"], rows), more]
    : empty("No lab result is waiting.");
}

export function tagTable({ tags, rows }) {
  const urgency = (tag) => (tag.faults.length ? 2 : 0) + tag.matters;
  const cells = (tag) => [
    tag.name,
    tag.faults.length
      ? tag.faults.map((fault) => badge(tag.matters ? "caution" : "neutral", fault))
      : el("span.hint", "ok"),
    tag.matters ? "yes" : el("span.hint", "no"),
    [number(tag.latest), tag.unit && el("span.hint", ` ${tag.unit}`)],
    range(tag.training_range),
    percent(tag.missing),
    Object.entries(tag.bad_cells)
      .slice(0, BAD_TEXTS)
      .map(([text, times]) => `${text} (${times}×)`)
      .join(", ") || NONE,
  ];
  const headings = [
    "Tag",
    "Health",
    "Matters",
    "#Latest",
    "#Training range",
    `#Missing in ${count(rows, "row")}`,
    "Unreadable cells",
  ];
  return table(headings, [...tags].sort((a, b) => urgency(b) - urgency(a)).map(cells));
}
