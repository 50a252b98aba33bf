// Periods that models do not learn from.
import { input, menu } from "adaptsense/actions.js";
import { pairs, small } from "adaptsense/dom.js";
import { NONE, when } from "adaptsense/format.js";
import { without } from "adaptsense/revisions.js";
import { revise, settingCard } from "adaptsense/setting_card.js";
import { timeInput, typedTime } from "adaptsense/typed.js";

export function exclusionCard(sensor) {
  function line(period) {
    const from = period.from ? when(period.from, sensor) : "the start";
    return {
      cells: [
        [from, small(`to ${period.to ? when(period.to, sensor) : "no end"}`)],
        period.tags?.join(", ") ?? "all",
        period.reason || NONE,
      ],
      name: `the exclusion from ${from}`,
      removal: (_, now) => ({ exclude: without(now.exclude, [period]) }),
    };
  }
  return settingCard(sensor, {
    title: "Excluded periods",
    hint: "Models do not learn from them. You can also drag over the sensor's trend.",
    headings: ["Period", "Tags", "Reason"],
    entries: sensor.exclude.map(line),
    form: exclusionForm(sensor, {}),
  });
}

/** For a period that was dragged over. The trend reaches past the newest row, but the period stops there. */
export function excludePeriod(sensor, { from, to }) {
  const newest = sensor.span?.[1];
  const cut = newest && new Date(to) > new Date(newest);
  const text = cut && "It stops at the newest row, so that live values go on.";
  revise(sensor, { ...exclusionForm(sensor, { from, to: cut ? newest : to }), text });
}

const placeOf = ({ from, to, tags }) => JSON.stringify([new Date(from), new Date(to), tags]);

function exclusionForm(sensor, dragged) {
  const end = (label, time) =>
    sensor.timed
      ? timeInput(label, time, sensor.zone)
      : input(`${label} row`, time, { type: "number", min: 1 });
  const read = (text) => (sensor.timed ? typedTime(text, sensor.zone) : Number(text));
  const names = pairs([...sensor.targets, ...(sensor.tags ?? [])]);
  return {
    title: "Exclude a period",
    fields: {
      from: end("From", dragged.from),
      to: end("Up to", dragged.to),
      tag: menu("Of", [["", "All tags and lab results"], ...names]),
    },
    patch({ from, to, tag }, now, reason) {
      const period = { from: read(from), to: read(to), tags: tag ? [tag] : null, reason };
      const stored = now.exclude.some((other) => placeOf(other) === placeOf(period));
      return { exclude: stored ? now.exclude : [...now.exclude, period] };
    },
  };
}
