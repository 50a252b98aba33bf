// A sensor's judgements: each change is tried first, and becomes a revision.
import { input } from "adaptsense/actions.js";
import { feed, get, session } from "adaptsense/api.js";
import { change } from "adaptsense/changes.js";
import {
  button,
  card,
  choices,
  el,
  field,
  fill,
  heading,
  pairs,
  select,
  small,
  table,
} from "adaptsense/dom.js";
import { NONE, count, entry, positionIn, range, typedLimit, wallClock, when } from "adaptsense/format.js";
import { sensorFrame } from "adaptsense/frame.js";
import { revisionTable } from "adaptsense/revisions.js";
import { chart } from "adaptsense/plot.js";
import { drawTags } from "adaptsense/tags.js";

const TREND_ROWS = [500, 5000, 19000].map((rows) => [rows, count(rows, "row")]);
const CARDS = [
  ...[limitCard, signCard, exclusionCard, formulaCard, aliasCard, rampCard, warningCard],
  ...[gradeCard, scaleCard, lotCard, analyserCard, windowCard, approvalCard],
];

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
      card("Revisions", "Who changed which setting, when and why.", history),
    ),
    async poll() {
      const { sensor, output } = await frame.load();
      fill(
        cards,
        CARDS.map((make) => make(sensor, refresh, output)),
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
function revise(sensor, refresh, title, body, fields, text) {
  change(sensor, refresh, { title, text, fields, body, verb: "Try it", tries: true });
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

/** A duration of the settings, as it is typed. */
const lasting = (iso) => iso?.replace(/[PT]/g, "").replace("M", "min").toLowerCase();

function limitCard(sensor, refresh, output) {
  const target = output.numeric ? output.name : sensor.targets[0];
  const [low, high] = entry(sensor.limits, target) ?? [];
  const optional = { required: false };
  const fields = () => ({
    target: menu("Target", pairs([...new Set([target, ...sensor.targets])])),
    ...(sensor.grade && { grade: input("Grade", "", optional, "Empty for all that have no limits of their own") }),
    low: input("Low limit", low, optional),
    high: input("High limit", high, optional, "Leave one of the two empty for a one-sided limit"),
  });
  const of = (grade, limits) => (grade ? { grade_limits: { [grade]: limits } } : { limits });
  const patch = ({ target, grade, low, high }) =>
    of(grade, { [target]: [low, high].map((end) => typedLimit(end, end)) });
  const entries = [...Object.entries(sensor.grade_limits), ["", sensor.limits]].flatMap(([grade, limits]) =>
    Object.entries(limits).map(([name, ends]) => [
      [name, ...(sensor.grade ? [grade || el("span.hint", "any other")] : []), range(ends)],
      `the limits of ${name}${grade && ` for ${grade}`}`,
      () => of(grade, { [name]: null }),
    ]),
  );
  return listCard(
    sensor,
    refresh,
    "Limits",
    "They give the states low, normal and high.",
    ["Target", ...(sensor.grade ? ["Grade"] : []), "Normal"],
    entries,
    ["Set limits", () => revise(sensor, refresh, "Set limits", patch, fields())],
  );
}

function gradeCard(sensor, refresh) {
  const fields = () => ({ grade: menu("Tag", pairs(sensor.tags ?? [])) });
  const limited = Object.keys(sensor.grade_limits).length > 0;
  const what = limited ? "the grade, and the limits by grade" : "the grade";
  return listCard(
    sensor,
    refresh,
    "Grade",
    "The tag that names the product being made. Models, limits and errors then go by grade.",
    ["Tag"],
    sensor.grade ? [[[sensor.grade], what, () => ({ grade: null, grade_limits: null })]] : [],
    ["Name the grade", () => revise(sensor, refresh, "Name the grade", (values) => values, fields())],
  );
}

function lotCard(sensor, refresh) {
  const fields = () => ({ lot: input("Column", sensor.lot) });
  return listCard(
    sensor,
    refresh,
    "Lot",
    "The column that names the lot, in a batch process. Models then see each lot's age and totals.",
    ["Column"],
    sensor.lot ? [[[sensor.lot], "the lot", () => ({ lot: null })]] : [],
    ["Name the lot", () => revise(sensor, refresh, "Name the lot", (values) => values, fields())],
  );
}

function analyserCard(sensor, refresh, output) {
  if (!output.numeric) return null;
  const patch = ({ tag, delay }) => ({ analysers: { [output.name]: { tag, delay: delay || null } } });
  const fields = () => ({
    tag: menu(`The analyser of ${output.name}`, pairs(sensor.tags ?? [])),
    delay: input("Delay", "", { required: false }, "Such as 30min. Left empty, it is found"),
  });
  const entries = Object.entries(sensor.analysers).map(([target, { tag, delay }]) => [
    [target, tag, lasting(delay) ?? "found"],
    `the analyser of ${target}`,
    () => ({ analysers: { [target]: null } }),
  ]);
  return listCard(
    sensor,
    refresh,
    "Analysers",
    "Models learn from an analyser's many values, and the lab corrects it.",
    ["Target", "Tag", "Delay"],
    entries,
    ["Name an analyser", () => revise(sensor, refresh, "Name an analyser", patch, fields())],
  );
}

function windowCard(sensor, refresh, output) {
  if (!output.numeric || sensor.timed === false) return null;
  const patch = ({ early, late }) => ({ sample_window: { early: early || null, late: late || null } });
  const side = (label) => input(label, "", { required: false }, "Such as 90min");
  const fields = () => ({ early: side("At most this early"), late: side("At most this late") });
  const given = sensor.sample_window;
  return listCard(
    sensor,
    refresh,
    "Sample window",
    "How far from its logged time a sample may be drawn.",
    ["Early", "Late"],
    given ? [[[given.early, given.late].map(lasting), "the window", () => ({ sample_window: null })]] : [],
    ["Set the window", () => revise(sensor, refresh, "Set the window", patch, fields())],
  );
}

function scaleCard(sensor, refresh, output) {
  const words = { log: "logarithmic", linear: "linear" };
  const patch = ({ name, scale }) => ({ scale: { [name]: scale } });
  const fields = () => ({
    name: menu("Of", pairs([...(output.numeric ? sensor.targets : []), ...(sensor.tags ?? [])])),
    scale: menu("Scale", Object.entries(words)),
  });
  const entries = Object.entries(sensor.scale).map(([name, scale]) => [
    [name, words[scale]],
    `the scale of ${name}`,
    () => patch({ name, scale: null }),
  ]);
  const found = output.log ? ` The served version learns the logarithm of ${output.name}.` : "";
  return listCard(
    sensor,
    refresh,
    "Scales",
    `Models find out what to learn by its logarithm, unless you say.${found}`,
    ["Target or tag", "Scale"],
    entries,
    ["Set a scale", () => revise(sensor, refresh, "Set a scale", patch, fields())],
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
  };
  const read = (text) => (sensor.timed ? text : Number(text));
  const patch = ({ from, to, tag }, now, reason) => ({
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

/** For a setting that is a time, or a number of rows. */
const spanCard = (setting, title, what, label, hint) => (sensor, refresh, output) => {
  if (!output.numeric) return null;
  const [given, action] = [sensor[setting], `Set ${what}`];
  const patch = ({ span }) => ({ [setting]: /^\d+$/.test(span) ? Number(span) : span });
  const fields = () => ({ span: input(label, "", {}, sensor.timed ? "Such as 30min" : "A number of rows") });
  const shown = typeof given === "number" ? count(given, "row") : lasting(given);
  return listCard(
    sensor,
    refresh,
    title,
    hint,
    [label],
    given ? [[[shown], what, () => ({ [setting]: null })]] : [],
    [action, () => revise(sensor, refresh, action, patch, fields())],
  );
};

function approvalCard(sensor, refresh) {
  return listCard(
    sensor,
    refresh,
    "Approval",
    "With it, a change to the settings or the pin waits for a second admin key.",
    ["Changes need"],
    sensor.approval ? [[["A second admin key"], "the need for approval", () => ({ approval: false })]] : [],
    ["Require approval", () => revise(sensor, refresh, "Require approval?", () => ({ approval: true }))],
  );
}

function rampCard(...shown) {
  const hint = "Spreads the step from a new bias or version. Moves of the plant pass at once.";
  return spanCard("ramp", "Ramp", "the ramp", "Over", hint)(...shown);
}

function warningCard(...shown) {
  const hint = "The verdict and the alerts warn when the forecast passes a limit within this time.";
  return spanCard("warn_ahead", "Early warning", "the warning", "Ahead", hint)(...shown);
}
