// What to know before a sensor is made: which results found a row, and what looks like a mistake.
import { listing } from "adaptsense/columns.js";
import { notice } from "adaptsense/dom.js";
import { count, range } from "adaptsense/format.js";
import { typedLimit } from "adaptsense/typed.js";

const ENOUGH_RESULTS = 30;
const MOST_STATES = 20;

export function limitsOf(draft) {
  const given = draft.targets
    .map((target) => [target, draft.limits.get(target) ?? []])
    .filter(([, ends]) => ends.some((end) => end.trim()));
  return Object.fromEntries(given.map(([target, ends]) => [target, ends.map(typedLimit)]));
}

/** Each must be confirmed before the sensor is made. */
export function questions(columns, limits, task) {
  return columns
    .filter((column) => column.role === "target" && column.range)
    .flatMap(({ name, range: [low, high], samples, quartiles }) => {
      const ends = Object.hasOwn(limits, name) && limits[name];
      const width = high - low || Math.abs(high);
      if (
        ends &&
        ((ends[0] ?? low) > high + width ||
          (ends[1] ?? high) < low - width ||
          (ends[1] ?? high) > high + 10 * Math.max(width, Math.abs(high) / 2))
      )
        return `The limits of ${name} are ${range(ends)}, but its results are ${range([low, high])}. Is that meant?`;
      const continuous = ![...samples, ...quartiles.map((value) => 4 * value)].every(Number.isInteger);
      if (!ends && task === "classify" && (continuous || width > MOST_STATES))
        return `${name} looks like a measurement, so each of its values would be a state of its own. Give it limits, or predict values.`;
      return [];
    });
}

/** For a reading of the draft that has an `outlook`. */
export function pairing({ outlook, files, clock }) {
  const zones = [...new Set(files.map(({ options }) => options.zone ?? clock ?? "UTC"))];
  // A note that starts with no file's name is the service's check of the pairing. A file's card has its own notes.
  const isOfFile = (note) => files.some(({ source }) => note.startsWith(`${source.name.slice(0, 100)}: `));
  const isShown = (note) => files.some(({ preview }) => preview.notes.some((own) => note.endsWith(own)));
  const { notes } = outlook;
  const doubts = notes.filter((note) => !isOfFile(note));
  const notices = Object.entries(outlook.targets).map(([target, { used, unused }]) => {
    const left = Object.values(unused).reduce((sum, each) => sum + each, 0);
    const level = !used
      ? "bad"
      : used < ENOUGH_RESULTS || left > used / 10 || doubts.length
        ? "caution"
        : "good";
    return notice(
      level,
      `${used.toLocaleString("en")} of ${count(used + left, "lab result")} for ${target} found a row`,
      Object.entries(unused).map(([reason, each]) => `Left out, ${reason}: ${each.toLocaleString("en")}.`),
      used < ENOUGH_RESULTS &&
        `That is too few. With fewer than ${ENOUGH_RESULTS}, the sensor does little more than repeat the last one.`,
    );
  });
  const several = `They are read in ${zones.join(" and ")}. If that is not meant, results meet the wrong rows.`;
  return [
    listing("caution", "The results may be paired with the wrong rows", doubts),
    notices,
    zones.length > 1 && notice("caution", "The files have different time zones", several),
    listing(
      "neutral",
      "Reading the files together",
      notes.filter((note) => isOfFile(note) && !isShown(note)),
    ),
  ];
}
