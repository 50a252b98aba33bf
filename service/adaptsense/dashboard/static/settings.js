// A sensor's judgements: each change is tried first, and becomes a revision.
import { confirm, input } from "adaptsense/actions.js";
import { feed, get, send, session } from "adaptsense/api.js";
import {
  button,
  card,
  choices,
  el,
  field,
  fill,
  heading,
  notice,
  pairs,
  select,
  small,
  table,
} from "adaptsense/dom.js";
import { NONE, count, entry, positionIn, range, typedNumber, wallClock, when } from "adaptsense/format.js";
import { sensorFrame } from "adaptsense/frame.js";
import { revisionTable } from "adaptsense/revisions.js";
import { chart } from "adaptsense/plot.js";
import { drawTags } from "adaptsense/tags.js";

const TREND_ROWS = [500, 5000, 19000].map((rows) => [rows, count(rows, "row")]);

export function settingsPage(name, refresh) {
  const frame = sensorFrame(name, "Settings", refresh);
  const [cards, history, tools, plot] = [el("div.grid"), el("div.limited"), el("div.toolbar"), chart(260)];
  let [tag, rows] = [null, TREND_ROWS[0][0]];
  const revisions = feed(([sensor, found]) => fill(history, revisionTable(found.revisions, sensor)));
  const trend = feed(([about, sensor, found]) => drawTags(plot, about, sensor, found));
  const hint = "Crosses are readings that the checks do not believe.";
  return {
    node: el(
      "div.stack",
      frame.node,
      cards,
      el(
        "section.card.wraps",
        { "aria-label": "A tag's trend" },
        heading("A tag's trend", hint, tools),
        plot.node,
      ),
      card("Revisions", "Who changed which setting, and when.", history),
    ),
    async poll() {
      const { sensor, output } = await frame.load();
      fill(
        cards,
        [limitCard, signCard, exclusionCard, formulaCard, aliasCard, rampCard].map((make) =>
          make(sensor, refresh, output),
        ),
      );
      revisions(sensor.revision, null, async () => [sensor, await get(`sensors/${name}/revisions`)]);
      if (!sensor.span || !sensor.tags?.length) return plot.say("There are no rows yet.");
      tag = sensor.tags.includes(tag) ? tag : sensor.tags[0];
      fill(
        tools,
        select("Tag", pairs(sensor.tags), tag, (chosen) => ((tag = chosen), refresh())),
        choices("Range", TREND_ROWS, rows, (chosen) => ((rows = chosen), refresh())),
      );
      const from = positionIn(sensor)(
        new Date(sensor.span[1]) - rows * (sensor.timed ? 1000 * sensor.spacing : 1),
      );
      const about = `${tag} ${rows}`;
      trend(about, [sensor.rows, sensor.version], async () => [
        about,
        sensor,
        await get(`sensors/${name}/tags/series`, { tag, from }),
      ]);
    },
  };
}

/** Ask for `fields`, show the dry run of the patch that they make, and then send it. */
function revise(sensor, refresh, title, patch, fields, text) {
  const change = async (values, query) => {
    // A list is replaced whole, so start from the newest one.
    const body = patch(values, await get(`sensors/${sensor.name}`));
    return send("PATCH", `sensors/${sensor.name}`, { body, query });
  };
  confirm({
    title,
    text,
    fields,
    verb: "Try it",
    preview: async (values) => effects(await change(values, { dry_run: true })),
    act: async (values) => (await change(values), refresh()),
  });
}

function effects({ changes, rebuilds, tags, rows, labels, notes }) {
  if (!Object.keys(changes).length) return notice("neutral", "This changes nothing");
  return notice(
    "neutral",
    "What this would do",
    Object.entries(labels).map(
      ([target, { before, after }]) =>
        before !== after &&
        `${target} would have ${count(after, "label")}, from ${before.toLocaleString("en")}.`,
    ),
    rows?.changed > 0 &&
      `Models would see ${count(rows.changed, "row")} of ${rows.total.toLocaleString("en")} differently.`,
    tags.added.length > 0 && `New tags: ${tags.added.join(", ")}.`,
    tags.removed.length > 0 && `No longer tags: ${tags.removed.join(", ")}.`,
    rebuilds
      ? "The models would be rebuilt, and predictions go on meanwhile."
      : "No model has to be rebuilt.",
    notes,
    "No reading is rewritten, so you can change it back.",
  );
}

/** A card of entries. Each is `[cells, name, patch that removes it]`; `add` is a button's text and action. */
function listCard(sensor, refresh, title, hint, headings, entries, add) {
  const remove = (what, patch) =>
    button("Remove", () => revise(sensor, refresh, `Remove ${what}?`, patch), {
      "aria-label": `Remove ${what}`,
    });
  const rows = entries.map(([cells, what, patch]) => [
    ...cells,
    session.operates && el("div.tools", remove(what, patch)),
  ]);
  return el(
    "section.card",
    { "aria-label": title },
    heading(title, hint, session.operates && button(...add)),
    rows.length ? table([...headings, ""], rows) : el("p.hint", "None."),
  );
}

const menu = (label, options) =>
  field(
    label,
    select(label, options, options[0]?.[0], () => {}),
  );

function limitCard(sensor, refresh, output) {
  const target = output.numeric ? output.name : sensor.targets[0];
  const [low, high] = entry(sensor.limits, target) ?? [];
  const fields = () => ({
    target: menu("Target", pairs([...new Set([target, ...sensor.targets])])),
    low: input("Low limit", low),
    high: input("High limit", high),
  });
  const patch = ({ target, low, high }) => ({
    limits: { [target]: [low, high].map((end) => typedNumber(end, end)) },
  });
  const entries = Object.entries(sensor.limits).map(([name, ends]) => [
    [name, range(ends)],
    `the limits of ${name}`,
    () => ({ limits: { [name]: null } }),
  ]);
  return listCard(
    sensor,
    refresh,
    "Limits",
    "They give the states low, normal and high.",
    ["Target", "Normal"],
    entries,
    ["Set limits", () => revise(sensor, refresh, "Set limits", patch, fields())],
  );
}

function signCard(sensor, refresh, output) {
  if (!output.numeric) return null;
  const words = { "+": "raises it", "-": "lowers it" };
  const patch = ({ tag, sign }) => ({ signs: { [output.name]: { [tag]: sign } } });
  const fields = () => ({
    tag: menu("Tag", pairs(sensor.tags ?? [])),
    sign: menu(`More of it, for ${output.name}`, Object.entries(words)),
  });
  const entries = Object.entries(entry(sensor.signs, output.name) ?? {}).map(([tag, sign]) => [
    [tag, words[sign]],
    `the sign of ${tag}`,
    () => patch({ tag, sign: null }),
  ]);
  return listCard(
    sensor,
    refresh,
    "Signs",
    `What you know of a tag's effect on ${output.name}. No model will contradict it.`,
    ["Tag", "More of it"],
    entries,
    ["Add a sign", () => revise(sensor, refresh, "Add a sign", patch, fields())],
  );
}

function exclusionCard(sensor, refresh) {
  const entries = sensor.exclude.map((period) => [
    [
      [
        period.from ? when(period.from, sensor) : "the start",
        small(`to ${period.to ? when(period.to, sensor) : "no end"}`),
      ],
      period.tags?.join(", ") ?? "all",
      period.reason || NONE,
    ],
    `the exclusion from ${period.from ? when(period.from, sensor) : "the start"}`,
    (_, now) => ({
      exclude: now.exclude.filter((other) => JSON.stringify(other) !== JSON.stringify(period)),
    }),
  ]);
  return listCard(
    sensor,
    refresh,
    "Excluded periods",
    "Models do not learn from them. You can also drag over the sensor's trend.",
    ["Period", "Tags", "Reason"],
    entries,
    ["Exclude a period", () => excludePeriod(sensor, {}, refresh)],
  );
}

export function excludePeriod(sensor, { from, to }, refresh) {
  const end = (label, time) =>
    sensor.timed
      ? input(
          `${label} (${sensor.zone})`,
          time && wallClock(time, sensor.zone).slice(0, 19).replace(" ", "T"),
          { type: "datetime-local", step: 1 },
        )
      : input(`${label} row`, time, { type: "number", min: 1 });
  const fields = {
    from: end("From", from),
    to: end("Up to", to),
    tag: menu("Of", [
      ["", "All tags and lab results"],
      ...pairs([...sensor.targets, ...(sensor.tags ?? [])]),
    ]),
    reason: input("Reason", "", { required: false }),
  };
  const read = (text) => (sensor.timed ? text : Number(text));
  const patch = ({ from, to, tag, reason }, now) => ({
    exclude: [...now.exclude, { from: read(from), to: read(to), tags: tag ? [tag] : null, reason }],
  });
  revise(sensor, refresh, "Exclude a period", patch, fields);
}

function formulaCard(sensor, refresh) {
  const patch = ({ tag, formula }) => ({ formulas: { [tag]: formula } });
  const fields = () => ({
    tag: input("Name", "", {}, "Give a calculated tag's name again to change it"),
    formula: input("Formula", "", {}, "Such as FC102 / FC101"),
  });
  const entries = Object.entries(sensor.formulas).map(([tag, formula]) => [
    [tag, el("code", formula)],
    tag,
    () => patch({ tag, formula: null }),
  ]);
  return listCard(
    sensor,
    refresh,
    "Calculated tags",
    "Ratios and other things that you know to matter.",
    ["Name", "Formula"],
    entries,
    ["Add a formula", () => revise(sensor, refresh, "Add a formula", patch, fields())],
  );
}

function aliasCard(sensor, refresh) {
  const patch = ({ alias, tag }) => ({ aliases: { [alias]: tag } });
  const fields = () => ({ alias: input("New name", ""), tag: menu("Is the tag", pairs(sensor.tags ?? [])) });
  const entries = Object.entries(sensor.aliases).map(([alias, tag]) => [
    [alias, tag],
    `the alias ${alias}`,
    () => patch({ alias, tag: null }),
  ]);
  return listCard(
    sensor,
    refresh,
    "Renamed tags",
    "A column that comes under a new name.",
    ["New name", "Tag"],
    entries,
    ["Add an alias", () => revise(sensor, refresh, "Add an alias", patch, fields())],
  );
}

function rampCard(sensor, refresh, output) {
  if (!output.numeric) return null;
  const patch = ({ ramp }) => ({ ramp: /^\d+$/.test(ramp) ? Number(ramp) : ramp });
  const fields = () => ({ ramp: input("Over", "", {}, sensor.timed ? "Such as 30min" : "A number of rows") });
  const shown =
    typeof sensor.ramp === "number"
      ? count(sensor.ramp, "row")
      : sensor.ramp?.replace(/[PT]/g, "").replace("M", "min").toLowerCase();
  return listCard(
    sensor,
    refresh,
    "Ramp",
    "Spreads the step from a new bias or version. Moves of the plant pass at once.",
    ["Over"],
    sensor.ramp ? [[[shown], "the ramp", () => ({ ramp: null })]] : [],
    ["Set the ramp", () => revise(sensor, refresh, "Set the ramp", patch, fields())],
  );
}
