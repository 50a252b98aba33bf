// Who changed which setting, when and why.
import { el, small, table } from "adaptsense/dom.js";
import { entry, moment, number, when } from "adaptsense/format.js";
import { LABELS } from "adaptsense/wording.js";

const UNITS = { Y: 31536000, D: 86400, H: 3600, M: 60, S: 1 };
const isObject = (value) => value?.constructor === Object;
const same = (a, b) => JSON.stringify(a ?? null) === JSON.stringify(b ?? null);

/** The items of a list that another lacks. */
export const without = (items, others) =>
  (items ?? []).filter((item) => !others?.some((other) => same(item, other)));

/** A duration of the settings, as it is typed. */
export function lasting(iso) {
  if (!iso) return undefined;
  const parts = [...iso.matchAll(/([\d.]+)([YDHMS])/g)];
  const seconds = parts.reduce((sum, [, amount, unit]) => sum + amount * UNITS[unit], 0);
  const sizes = Object.entries({ d: UNITS.D, h: UNITS.H, min: UNITS.M });
  const [unit, size] = sizes.find(([, each]) => seconds && seconds % each === 0) ?? ["s", 1];
  return `${seconds / size}${unit}`;
}

export const periodText = ({ from, to }, sensor) =>
  `from ${from ? when(from, sensor) : "the start"} up to ${to ? when(to, sensor) : "no end"}`;

function valueText(setting, value) {
  if (value == null) return "none";
  if (setting.endsWith("limits")) {
    const [low, high] = value.map((end) => (end === null ? "open" : number(end, 12)));
    return `${low} … ${high}`;
  }
  if (typeof value !== "string") return JSON.stringify(value);
  return /^P(?=.)(\d+[YD])*(T([\d.]+[HMS])+)?$/.test(value) ? lasting(value) : value;
}

/** A line for each part of a setting that differs. `path` is the setting's name, and then the keys within it. */
function differences(path, from, to, sensor) {
  if (same(from, to)) return [];
  if ([from, to].some(isObject) && [from, to].every((side) => side == null || isObject(side)))
    return Object.keys({ ...from, ...to }).flatMap((key) =>
      differences([...path, key], entry(from, key), entry(to, key), sensor),
    );
  const [setting, ...keys] = path;
  const line = (...text) =>
    el("div", el("strong", [entry(LABELS, setting) ?? setting, ...keys].join(", ")), text);
  const code = (value) => el("code", valueText(setting, value));
  if (setting !== "exclude") return [line(" from ", code(from), " to ", code(to))];
  const period = (verb) => (each) =>
    line(`: ${verb} ${each.tags?.join(", ") ?? "everything"} ${periodText(each, sensor)}`);
  return [...without(from, to).map(period("no longer")), ...without(to, from).map(period("now"))];
}

export const changeList = (changes, sensor) =>
  Object.entries(changes).flatMap(([setting, { from, to }]) => differences([setting], from, to, sensor));

export function revisionTable(revisions, sensor) {
  const rows = revisions.map((each) => [
    each.revision,
    el("span.nowrap", moment(each.time, sensor.zone)),
    [
      each.actor,
      each.approved_by &&
        small(`approved by ${each.approved_by}, a key made by ${each.approving_key_made_by ?? "unknown"}`),
    ],
    each.revision === 1 ? "The sensor was made." : changeList(each.changes, sensor),
    each.reason,
  ]);
  return table(["#Revision", "When", "By", "Change", "Reason"], rows);
}
