// What is wrong with the data: tags' faults, rejected rows, and lab results that wait for their row.
import { ago, feed, get } from "adaptsense/api.js";
import { badge, card, el, empty, fill, small, table } from "adaptsense/dom.js";
import { NONE, count, moment, number, percent, range } from "adaptsense/format.js";

const LISTED = 50;
const BAD_TEXTS = 3;

export function healthCards(name) {
  const [tags, rejected, waiting] = [el("div.limited"), el("div.limited"), el("div.limited")];
  const health = feed((found) => {
    fill(tags, found.tags.length ? tagTable(found) : empty("There are no rows yet."));
    const rows = found.rejected.map((each) => [
      [el("span.nowrap", ago(each.received)), small(each.call)],
      [
        each.reason,
        small(
          [each.row && `row ${each.row}`, each.column && `column ${each.column}`].filter(Boolean).join(", "),
        ),
      ],
    ]);
    fill(rejected, rows.length ? table(["Received", "Reason"], rows) : empty("Nothing was rejected."));
  });
  const unmatched = feed(({ sensor, labels }) => {
    const rows = labels.map((label) => [
      label.id ?? moment(label.time, sensor.zone),
      label.target,
      number(label.value),
    ]);
    const more =
      sensor.waiting > rows.length &&
      small(`The first ${rows.length} of ${count(sensor.waiting, "result")}.`);
    fill(
      waiting,
      rows.length ? [table(["Sample", "Target", "#Value"], rows), more] : empty("No lab result is waiting."),
    );
  });
  return {
    node: el(
      "div.stack",
      card("Tag health", "Faulty tags come first. A tag matters if the serving version uses it.", tags),
      el(
        "div.columns.even",
        card(
          "Rejected data",
          "These rows or cells were not stored. Mend them at the source, and send them again.",
          rejected,
        ),
        card(
          "Waiting lab results",
          "No row has their id or time yet. They count as soon as one arrives.",
          waiting,
        ),
      ),
    ),
    show(sensor) {
      // A request that is rejected whole changes no count, so look every ten seconds anyway.
      health(name, [sensor.rows, sensor.version, Math.floor(Date.now() / 10000)], () =>
        get(`sensors/${name}/tags`),
      );
      unmatched(name, [sensor.waiting, sensor.batches], async () => ({
        sensor,
        labels: sensor.waiting
          ? (await get(`sensors/${name}/labels`, { waiting: true, limit: LISTED })).labels
          : [],
      }));
    },
  };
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
