// Numbers, units and times as people read them.

export const NONE = "–";
export const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

export function number(value, digits = 4) {
  if (value == null) return NONE;
  if (typeof value === "string") return value;
  const size = Math.abs(value);
  if (size && (size < 1e-4 || size >= 1e9)) return value.toExponential(digits - 1);
  const whole = size >= 10 ** digits;
  return value.toLocaleString(
    "en",
    whole ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits },
  );
}

/** With enough digits to tell apart two values that lie `width` apart, such as an interval's ends. */
export function precise(value, width) {
  const more = Math.floor(Math.log10(Math.abs(value))) - Math.floor(Math.log10(width)) + 2;
  return number(value, Number.isFinite(more) ? Math.min(Math.max(more, 4), 12) : 4);
}

/** A prediction's value, with as many digits as its interval or else its limits call for. */
export function valueOf(prediction, output) {
  const [low, high] = entry(prediction.intervals, output.name) ?? limitsFor(output, prediction.grade);
  return precise(entry(prediction.values, output.name), widthOf([low, high]));
}

export const signed = (value) => `${value > 0 ? "+" : value < 0 ? "−" : ""}${number(Math.abs(value), 3)}`;
export const count = (amount, one, many = `${one}s`) =>
  `${amount.toLocaleString("en")} ${amount === 1 ? one : many}`;
export const percent = (share, decimals = 0) =>
  share == null ? NONE : `${(100 * share).toFixed(decimals)}%`;
export const widthOf = ([low, high]) => (high ?? NaN) - (low ?? NaN);

/** One of the ends may be null. */
export function range(ends) {
  if (!ends) return NONE;
  const [low, high] = ends.map((end) => precise(end, widthOf(ends)));
  return ends[0] === null ? `up to ${high}` : ends[1] === null ? `${low} or more` : `${low} to ${high}`;
}

export const titled = (name, unit) => (unit ? `${name} (${unit})` : name);
export const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");

/** An object's own entry: a tag or state may be named `constructor`. */
export const entry = (object, name) => (object && Object.hasOwn(object, name) ? object[name] : undefined);

export function duration(seconds) {
  const steps = [
    [172800, 86400, "days"],
    [7200, 3600, "h"],
    [120, 60, "min"],
    [-Infinity, 1, "s"],
  ];
  const [, size, unit] = steps.find(([least]) => seconds >= least);
  return `${Math.max(0, Math.floor(seconds / size))} ${unit}`;
}

/** What a sensor's models predict: each numeric target, or the one joined state. */
export function outputsOf(sensor) {
  if (sensor.task === "classify") {
    const allLimits = [sensor.limits, ...Object.values(sensor.grade_limits)];
    // By target: whether its part of the state is low, normal or high, and not the lab's own word.
    const limited = sensor.targets.map((name) => allLimits.some((limits) => entry(limits, name)));
    return [{ name: "state", title: sensor.targets.join(", "), numeric: false, limited }];
  }
  return sensor.targets.map((name) => {
    const unit = entry(sensor.units, name);
    const gradeLimits = Object.entries(sensor.grade_limits)
      .map(([grade, limits]) => [gradeKey(grade), entry(limits, name)])
      .filter(([, ends]) => ends);
    return {
      name,
      title: titled(name, unit),
      numeric: true,
      unit,
      limits: entry(sensor.limits, name),
      gradeLimits: new Map(gradeLimits),
      log: entry(sensor.scales, name) === "log",
    };
  });
}

/** What two spellings of one grade share, as in the service. */
function gradeKey(grade) {
  const key = grade.normalize("NFKC").trim().replace(/\s+/g, " ").toLowerCase().replace(/\.+$/, "");
  return NUMBER.test(key) ? String(Number(key)) : key;
}

/** The low and the high limit of a row of that grade. Either may be null. */
export const limitsFor = (output, grade) =>
  (grade != null && output.gradeLimits?.get(gradeKey(grade))) || (output.limits ?? [null, null]);

export const relativeError = (errors, output) => entry(errors?.relative_error, output.name);

/** The figure that strategies are judged by: the mean absolute error, or the share of wrong states. */
export const errorOf = (errors, output) =>
  (output.numeric ? entry(errors?.mae, output.name) : errors?.error_rate) ?? null;

/** How many lab results an output's errors are over. */
export const resultsOf = (errors, output) =>
  (output.numeric ? entry(errors?.results, output.name) : errors?.rows) ?? 0;

/** The share of an output's own states that were wrong, if it has states. */
export const wrongShare = (errors, output) =>
  output.numeric ? entry(errors.error_rates, output.name) : errors.error_rate;

export function errorText(errors, output) {
  const error = errorOf(errors, output);
  if (error == null) return NONE;
  if (!output.numeric) return `${percent(error, 1)} wrong`;
  const [absolute, share] = [
    `${number(error, 3)} ${output.unit ?? ""}`.trim(),
    relativeError(errors, output),
  ];
  return output.log && share != null ? `${absolute} (${percent(share, 1)})` : absolute;
}

/** Low before normal before high, part by part; other states by name. */
export function sortedStates(states) {
  const key = (state) =>
    state.replace(/\b(low|normal|high)\b/g, (level) => ["low", "normal", "high"].indexOf(level));
  return [...new Set(states)].sort((a, b) => key(a).localeCompare(key(b), "en", { numeric: true }));
}

const offsets = new Map();

/** For a zone as the settings name it, a function from an instant to its offset, both in milliseconds. */
function offsetIn(zone) {
  const fixed = (text) => {
    const parts = /^(?:(?:UTC|GMT)?(?:([+-])(\d\d?)(?::?(\d\d))?(?::\d\d)?)?|Z)$/i.exec(text.trim());
    return parts && (parts[1] === "-" ? -1 : 1) * (60 * (parts[2] ?? 0) + Number(parts[3] ?? 0)) * 60000;
  };
  if (fixed(zone) !== null) return () => fixed(zone);
  if (!offsets.has(zone)) {
    const format = new Intl.DateTimeFormat("en", { timeZone: zone.trim(), timeZoneName: "longOffset" });
    offsets.set(zone, (instant) => fixed(format.formatToParts(instant).at(-1).value));
  }
  return offsets.get(zone);
}

/** What the zone's clocks showed at a time, without an offset: Plotly knows no zones. */
export function wallClock(time, zone) {
  const instant = new Date(time).getTime();
  return new Date(instant + offsetIn(zone)(instant)).toISOString().slice(0, -1).replace("T", " ");
}

/** The reverse of `wallClock`, in milliseconds. Plotly leaves out the parts of a time that are zero. */
export function instantOf(clock, zone) {
  const [year, month = 1, day = 1, hour = 0, minute = 0, second = 0] = clock.split(/[- :]/).map(Number);
  const naive = Date.UTC(year, month - 1, day, hour, minute, 0, 1000 * second);
  return naive - offsetIn(zone)(naive - offsetIn(zone)(naive));
}

/** A time or a row number, as charts place it. */
export const placeIn = (sensor) => (time) => (sensor.timed ? wallClock(time, sensor.zone) : time);
/** The same as the API takes it, from milliseconds or a row number. */
export const positionIn = (sensor) => (end) =>
  sensor.timed ? new Date(end).toISOString() : Math.max(1, Math.round(end));
export const when = (time, sensor) => (sensor.timed ? moment(time, sensor.zone) : `row ${time}`);
export const moment = (time, zone) => (time ? `${wallClock(time, zone).slice(0, 16)} ${zone}` : NONE);
