// The service names settings as the API does. The pages call them by their fields' labels.
import { entry, sentence } from "adaptsense/format.js";

export const LABELS = {
  aliases: "Renamed tags",
  analysers: "Analysers",
  approval: "Approval",
  area: "Area",
  day_order: "Day order",
  decimal: "Decimal mark",
  encoding: "Encoding",
  exclude: "Excluded periods",
  formulas: "Calculated tags",
  from: "From",
  grade: "Grade",
  grade_limits: "Limits by grade",
  lab: "Holds",
  label_delay: "The lab's delay",
  limits: "Limits",
  lot: "Lot",
  missing: "Missing values",
  name: "Name",
  quality: "Quality codes",
  ramp: "Ramp",
  running: "Running when",
  sample_points: "Sample point",
  sample_window: "Sample window",
  scale: "Scales",
  search: "First search",
  sheet: "Worksheet",
  signs: "Signs",
  task: "Predict",
  time: "Time column",
  to: "Up to",
  warn_ahead: "Early warning",
  zone: "Time zone",
};

// What the pages do by a column's role, or by a menu with other words.
const PHRASES = [
  [/Name it in `tags`/g, "Set its role to Tag"],
  [/add it to `ignore`/g, "set its role to Left out"],
  [/put (.+?) in `ignore`/g, "set the role of $1 to Left out"],
  [/(`day_order` to )(dmy|mdy|ymd)( or (dmy|mdy|ymd))+/g, "$1the order that the file has"],
];

/** A message of the service. It names a setting in backticks, or by its path before a colon. */
export function inPageWords(message) {
  const phrased = PHRASES.reduce((text, [pattern, words]) => text.replace(pattern, words), message);
  return phrased
    .replace(/(?:([Tt]he) setting )?`(\w+)`/g, (all, the, name) =>
      entry(LABELS, name) ? `${the ? `${the} field ` : ""}“${LABELS[name]}”` : all,
    )
    .replace(/(^|; )([a-z_]+)((?:\.[^:;]+)?): /g, (all, before, name, path) => {
      const parts = path.split(".").filter((part) => /\D/.test(part));
      return entry(LABELS, name) ? `${before}${[LABELS[name], ...parts].join(", ")}: ` : all;
    });
}

export const complaint = (error) => sentence(inPageWords(error.message));
