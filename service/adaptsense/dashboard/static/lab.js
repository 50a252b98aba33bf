// Lab results: enter, correct, withdraw and accept.
import { confirm, input } from "adaptsense/actions.js";
import { feed, get, send, session } from "adaptsense/api.js";
import {
  badge,
  button,
  el,
  empty,
  field,
  fill,
  heading,
  notice,
  pairs,
  select,
  small,
  table,
} from "adaptsense/dom.js";
import { entry, moment, number, typedNumber, wallClock } from "adaptsense/format.js";
import { sensorFrame } from "adaptsense/frame.js";

const PAGE = 50;
const SHOWN_DIGITS = 12;
const isHeld = (result) => ["held", "set aside"].includes(result.status);
const sampleOf = (result, sensor) =>
  result.time ? `${wallClock(result.time, sensor.zone).slice(0, 19)} ${sensor.zone}` : `row ${result.id}`;

export function labPage(name, refresh) {
  const frame = sensorFrame(name, "Lab", refresh);
  const [held, latest] = ["Held results", "Lab results"].map((title) =>
    el("section.card", { "aria-label": title }),
  );
  let before = null;
  const turn = (time) => () => ((before = time), refresh());
  const results = feed(({ sensor, waiting, listed }) => {
    const hint = "These are scored, but not learnt: they look like mistakes.";
    held.hidden = !waiting.length;
    fill(held, heading("Held results", hint), resultTable(sensor, waiting, refresh));
    const oldest = listed[0] && (listed[0].time ?? (/^_\d+$/.test(listed[0].id) && listed[0].id.slice(1)));
    const tools = [
      before && button("Newest", turn(null)),
      listed.length === PAGE && oldest && button("Older", turn(oldest)),
      session.writes && button("Enter a result", () => enterResult(sensor, refresh), { class: "primary" }),
    ];
    fill(
      latest,
      heading(
        "Lab results",
        session.writes ? "The newest come first." : "Changes need a key that may write.",
        tools,
      ),
      listed.length ? resultTable(sensor, listed, refresh) : empty("There is no lab result yet."),
    );
  });
  held.hidden = true;
  return {
    node: el("div.stack", frame.node, held, latest),
    async poll() {
      const { sensor } = await frame.load();
      const load = async (query) =>
        (await get(`sensors/${name}/labels`, { newest: true, limit: PAGE, ...query })).labels;
      await results([before, sensor.batches, sensor.waiting], sensor.revision, async () => ({
        sensor,
        waiting: await load({ held: true }),
        listed: await load({ to: before }),
      }));
    },
  };
}

function resultTable(sensor, results, refresh) {
  const rows = results.toReversed().map((result) => [
    [
      el("span.nowrap", sampleOf(result, sensor)),
      result.start && small(`a composite, from ${moment(result.start, sensor.zone)}`),
    ],
    result.target,
    `${result.qualifier ?? ""} ${number(result.value, SHOWN_DIGITS)} ${entry(sensor.units, result.target) ?? ""}`,
    [
      result.status === "matched"
        ? !result.unused && el("span.hint", "used")
        : badge("caution", result.status),
      result.unused && badge("neutral", result.unused),
    ],
    [result.entered_by, result.accepted_by && small(`accepted by ${result.accepted_by}`)],
    session.writes &&
      el(
        "div.tools",
        button("Mend", () => mendResult(sensor, result, refresh), {
          "aria-label": `Mend ${result.target} of ${sampleOf(result, sensor)}`,
        }),
      ),
  ]);
  return table(["Sample", "Target", "#Value", "State", "Entered by", ""], rows);
}

/** A rejected result comes back with status 2xx, so it is made an error here. */
async function sendResult(sensor, row, query) {
  const receipt = await send("POST", `sensors/${sensor.name}/labels`, { body: { rows: [row] }, query });
  if (receipt.rejected.length) throw new Error(receipt.rejected[0].reason);
  return receipt;
}

/** A number, which may follow < or >; or a state. */
function typedValue(sensor, text) {
  if (sensor.task === "classify" && !/^[<>]?\s*[-+−]?\d/.test(text)) return text;
  const [, qualifier, rest] = /^([<>]?)(.*)$/s.exec(text);
  return qualifier ? `${qualifier}${typedNumber(rest, text)}` : typedNumber(rest, text);
}

function enterResult(sensor, refresh) {
  const local = { type: "datetime-local", step: 1 };
  const identity = sensor.timed
    ? {
        time: input(
          `Sample time (${sensor.zone})`,
          wallClock(Date.now(), sensor.zone).slice(0, 16).replace(" ", "T"),
          local,
          "When it was taken, or a composite sample ended",
        ),
        start: input(
          "Start of a composite sample",
          "",
          { ...local, required: false },
          "Leave it empty for any other",
        ),
      }
    : { id: input("Row", "", {}, "Its id") };
  const row = ({ target, value, time, start, id }) => ({
    ...(sensor.timed
      ? { "sample time": time, ...(start && { "sample start": start }) }
      : { [sensor.id]: id }),
    [target]: typedValue(sensor, value),
  });
  confirm({
    title: "Enter a result",
    verb: "Save",
    fields: {
      ...identity,
      target: field(
        "Target",
        select("Target", pairs(sensor.targets), sensor.targets[0], () => {}),
      ),
      value: input("Value", "", { autofocus: true }),
    },
    async preview(values) {
      const { labels } = await sendResult(sensor, row(values), { dry_run: true });
      if (labels.corrected)
        return notice("caution", "This sample has a result already", "It will be replaced.");
      return (
        labels.waiting && notice("caution", "No row has this time or id yet", "The result will wait for one.")
      );
    },
    act: async (values) => (await sendResult(sensor, row(values)), refresh()),
  });
}

/** It names the sample exactly as the service listed it, so that no other result can be touched. */
function mendResult(sensor, result, refresh) {
  const { target, time, id } = result;
  const put = async (value) => (
    await sendResult(sensor, { ...(time ? { "sample time": time } : { [sensor.id]: id }), [target]: value }),
    refresh()
  );
  const accept = async () => (
    await send("POST", `sensors/${sensor.name}/labels/accept`, {
      body: { target, ...(time ? { time } : { id }) },
    }),
    refresh()
  );
  confirm({
    title: `${target} of ${sampleOf(result, sensor)}`,
    text: isHeld(result)
      ? "This result is not learnt, since it looks like a mistake. Accept it if it is true."
      : "The models learn a change at once. The old value stays on record.",
    verb: "Correct",
    fields: {
      value: input("Value", `${/^[<>]$/.test(result.qualifier) ? result.qualifier : ""}${result.value}`),
    },
    act: ({ value }) => put(typedValue(sensor, value)),
    others: { Accept: isHeld(result) && accept, Withdraw: () => put("WITHDRAWN") },
  });
}

/** `time` is a sample's time, or its row's number, as the trend has it. */
export async function openResultAt(sensor, output, time, refresh) {
  const [result] = (await get(`sensors/${sensor.name}/labels`, { target: output.name, from: time, limit: 1 }))
    .labels;
  if (result && (!sensor.timed || result.time === time)) mendResult(sensor, result, refresh);
}
