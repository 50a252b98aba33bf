// The dialogs for one lab result: enter, correct, accept, withdraw and restore.
import { confirm, input, menu } from "adaptsense/actions.js";
import { get, send } from "adaptsense/api.js";
import { notice, pairs } from "adaptsense/dom.js";
import { entry, number, sortedStates, wallClock } from "adaptsense/format.js";
import { refresh } from "adaptsense/polling.js";
import { timeInput, typedNumber, typedTime } from "adaptsense/typed.js";

const SHOWN_DIGITS = 12;
const MOST_LISTED = 20; // states

export function sampleOf({ time, id }, { zone }) {
  if (!time) return `row ${id}`;
  const clock = (shift) => wallClock(Date.parse(time) + shift, zone).slice(0, 19);
  const repeats = (sign) => [1800000, 3600000].some((shift) => clock(sign * shift) === clock(0));
  return `${clock(0)} ${zone}${repeats(1) ? " (the first)" : repeats(-1) ? " (the second)" : ""}`;
}

export const resultText = ({ qualifier, value, target }, sensor) =>
  [qualifier, number(value, SHOWN_DIGITS), entry(sensor.units, target)].filter(Boolean).join(" ");

/**
 * A sample is named by its `time`, or else by its row's `id`. Without `start` it is a spot sample.
 * A rejected result comes back with status 2xx, so it is made an error here.
 */
async function sendResult(sensor, { target, time, start, id }, value, query) {
  const sample = time ? { "sample time": time, "sample start": start ?? time } : { [sensor.id]: id };
  const body = { rows: [{ ...sample, [target]: value }] };
  // The decimal mark of the plant's files must not hold for a bound such as <1.234.
  const receipt = await send("POST", `sensors/${sensor.name}/labels`, {
    body,
    query: { ...query, decimal: "." },
  });
  if (receipt.rejected.length) throw new Error(receipt.rejected[0].reason);
  if (!query?.dry_run) refresh();
  return receipt;
}

/** A result's value as it is sent, and as it is typed. */
const cellOf = ({ qualifier, value }) => (/^[<>]$/.test(qualifier) ? `${qualifier}${value}` : value);

function typedMeasurement(text) {
  const [, qualifier, rest] = /^([<>]?)(.*)$/s.exec(text);
  return cellOf({ qualifier, value: typedNumber(rest) });
}

/** The `cell` to send: a number, which may follow < or >, or a state. A new state comes with a `doubt`. */
async function typedValue(sensor, target, text) {
  const limited = [sensor.limits, ...Object.values(sensor.grade_limits)].some((own) => entry(own, target));
  if (sensor.task === "regress" || limited) return { cell: typedMeasurement(text) };
  const { labels } = await get(`sensors/${sensor.name}/labels`, { target, newest: true });
  if (!labels.length) return { cell: text };
  const cell = typeof labels[0].value === "string" ? text : typedMeasurement(text);
  const known = sortedStates(labels.map(({ value }) => String(value)));
  if (known.some((state) => state.toLowerCase() === String(cell).toLowerCase())) return { cell };
  const listed = `${known.slice(0, MOST_LISTED).join(", ")}${known.length > MOST_LISTED ? ", …" : ""}`;
  const advice = `The latest results have ${listed}. Confirm only if it is no typing mistake.`;
  return { cell, doubt: notice("caution", `“${text}” would be a new state`, advice) };
}

const startInput = (start, zone) =>
  timeInput("Start of a composite sample", start, zone, {
    required: false,
    hint: "Leave it empty for a spot sample",
  });
const typedStart = (text, zone) => (text ? typedTime(text, zone) : null);

export function enterResult(sensor, chosenTarget) {
  const { zone, timed } = sensor;
  const thisMinute = new Date().setUTCSeconds(0, 0);
  const hint = "When it was taken, or a composite sample ended";
  const identity = timed
    ? { time: timeInput("Sample time", thisMinute, zone, { hint }), start: startInput(null, zone) }
    : { id: input("Row", "", {}, "Its id") };
  async function save({ target, value, time, start, id }, query) {
    const sample = timed ? { time: typedTime(time, zone), start: typedStart(start, zone) } : { id };
    const { cell, doubt } = await typedValue(sensor, target, value);
    return { doubt, ...(await sendResult(sensor, { target, ...sample }, cell, query)) };
  }
  confirm({
    title: "Enter a result",
    verb: "Save",
    fields: {
      ...identity,
      target: menu("Target", pairs(sensor.targets), chosenTarget ?? sensor.targets[0]),
      value: input("Value", "", { autofocus: true }),
    },
    async preview(texts) {
      const { labels, doubt } = await save(texts, { dry_run: true });
      const doubts = [
        doubt,
        labels.corrected && notice("caution", "This sample has a result already", "It will be replaced."),
        labels.waiting &&
          notice("caution", "No row has this time or id yet", "The result will wait for one."),
      ].filter(Boolean);
      return doubts.length > 0 && doubts;
    },
    act: save,
  });
}

/** It names the sample exactly as the service listed it, so that no other result can be touched. */
export function mendResult(sensor, result, withdrew) {
  const { target, time, id } = result;
  const [title, held] = [
    `${target} of ${sampleOf(result, sensor)}`,
    ["held", "set aside"].includes(result.status),
  ];
  async function correct({ value, start }) {
    const { cell } = await typedValue(sensor, target, value);
    await sendResult(sensor, { ...result, start: typedStart(start, sensor.zone) }, cell);
  }
  async function accept() {
    const body = { target, ...(time ? { time } : { id }) };
    await send("POST", `sensors/${sensor.name}/labels/accept`, { body });
    refresh();
  }
  const withdraw = () =>
    confirm({
      title: `Withdraw ${title}?`,
      text: `The models then forget its value, ${resultText(result, sensor)}. It stays on record.`,
      verb: "Withdraw",
      act: async () => (await sendResult(sensor, result, "WITHDRAWN"), withdrew?.(result)),
    });
  confirm({
    title,
    text: held
      ? "This result is not learnt, since it looks like a mistake. Accept it if it is true."
      : "The models learn a change at once. The old value stays on record.",
    verb: "Correct",
    fields: {
      value: input("Value", cellOf(result)),
      ...(time && { start: startInput(result.start, sensor.zone) }),
    },
    preview: async ({ value }) => (await typedValue(sensor, target, value)).doubt,
    act: correct,
    others: { Accept: held && accept, Withdraw: withdraw },
  });
}

export const restoreResult = (sensor, result, restored) =>
  confirm({
    title: `Restore ${result.target} of ${sampleOf(result, sensor)}?`,
    text: `Its value is then ${resultText(result, sensor)} again.`,
    verb: "Restore",
    act: async () => (await sendResult(sensor, result, cellOf(result)), restored()),
  });
