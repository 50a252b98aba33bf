// A new sensor from a file: see how it is read, choose targets and limits, and start the training.
import { send, session } from "./api.js";
import { columnTable, newDraft, readingSummary, suspiciousColumns } from "./columns.js";
import { card, el, field, fill, notice, select, small } from "./dom.js";
import { sentence } from "./format.js";
import { LAST_VALUE } from "./strategies.js";

const FORMS =
  "CSV, xlsx, JSON or ARFF, gzipped or not, with past readings of the tags and the lab's results.";

export function newSensorPage() {
  if (!session.creates)
    return {
      node: notice("neutral", "This key cannot make sensors", "Sign in with an admin key for all sensors."),
    };
  let [file, draft, reading] = [null, null, null];
  const [chosen, summary, columns, problem] = [el("div"), el("div.stack"), el("div.stack"), el("div.stack")];
  const columnNames = el("datalist", { id: "columns" });
  const options = readingOptions(inspect);
  const training = trainingOptions();
  const go = el("button.primary", "Create and train");
  const next = el("span.hint");
  const columnCard = card(
    "2. Targets and limits",
    "Make each column that the lab measures a target. Limits are optional, and give the states low, normal and high.",
    columns,
  );
  const trainingCard = card(
    "3. Train",
    null,
    el("form.stack", { onsubmit: create }, training.node, problem, el("div.toolbar", go, next)),
  );
  const steps = el(
    "div.stack",
    { hidden: true },
    card("1. How the file was read", null, el("div.stack", summary, options.node, columnNames)),
    columnCard,
    trainingCard,
  );
  const picker = el("input", { type: "file", "aria-label": "File", onchange: () => take(picker.files[0]) });
  const drop = el(
    "label.drop",
    { ondragover: (event) => event.preventDefault(), ondrop: dropped },
    picker,
    chosen,
  );
  fill(chosen, el("h2", "Drop a historian export here, or click to choose one"), small(FORMS));

  function dropped(event) {
    event.preventDefault();
    take(event.dataTransfer.files[0]);
  }

  function take(picked) {
    if (!picked) return;
    [file, draft] = [picked, newDraft()];
    picker.value = ""; // so that the same file can be chosen again once it is mended
    drop.classList.add("chosen");
    fill(chosen, el("strong", file.name), small("Drop or choose another file to start again."));
    training.suggest(file.name);
    [steps.hidden, columnCard.hidden, trainingCard.hidden] = [false, true, true];
    columns.replaceChildren();
    fill(summary, el("p.hint", "Reading the file…"));
    inspect();
  }

  const readingSettings = () => ({
    ...options.settings(),
    targets: draft.targets,
    ignore: draft.ignore,
    tags: draft.tags,
  });

  async function inspect() {
    const settings = readingSettings();
    const mine = (reading = send("POST", "inspect", {
      query: { settings: JSON.stringify(settings) },
      body: file,
    }));
    go.disabled = true;
    fill(next, "Reading the file…");
    try {
      const preview = await mine;
      if (reading !== mine) return;
      fill(summary, readingSummary(preview, settings.zone ?? "UTC"));
      fill(columns, columnTable(preview, draft, inspect), suspiciousColumns(preview));
      fill(
        columnNames,
        preview.columns.map(({ name }) => el("option", { value: name })),
      );
      [columnCard.hidden, trainingCard.hidden, go.disabled] = [false, false, !draft.targets.length];
      fill(next, !draft.targets.length && "Choose a target first.");
    } catch (error) {
      if (reading !== mine) return;
      const cure = error.status
        ? "Change a setting below, or mend the file and drop it again."
        : "Check that the service is running, and drop the file again.";
      fill(summary, notice("bad", "The file cannot be read this way", sentence(error.message), cure));
      fill(next, "The file cannot be read this way; see above.");
    }
  }

  function limits() {
    const given = draft.targets
      .map((target) => [target, draft.limits.get(target) ?? []])
      .filter(([, ends]) => ends.some(Boolean));
    const half = given.find(([, ends]) => !ends.every(Boolean));
    if (half) throw new Error(`give both limits of ${half[0]}, or neither`);
    return Object.fromEntries(given.map(([target, ends]) => [target, ends.map(Number)]));
  }

  async function create(event) {
    event.preventDefault();
    go.disabled = true;
    fill(problem);
    fill(next, "Storing the history…");
    try {
      const { name } = await send("POST", "sensors", {
        body: { ...readingSettings(), ...training.settings(), limits: limits() },
      });
      await send("POST", `sensors/${name}/history`, { body: file }).catch(async (error) => {
        await send("DELETE", `sensors/${name}`); // it is ours and empty, and would block a second try
        throw error;
      });
      if (steps.isConnected) location.hash = `#/sensors/${name}/connect`;
    } catch (error) {
      fill(problem, notice("bad", "The sensor was not made", sentence(error.message)));
      fill(next);
      go.disabled = false;
    }
  }

  return { node: el("div.stack", el("h1", "New sensor"), drop, steps) };
}

/** The settings that settle an ambiguous file. An empty control leaves the matter to the reader. */
function readingOptions(changed) {
  const text = (attributes) => el("input", { onchange: changed, ...attributes });
  const menu = (label, ...options) => select(label, [["", "Detect"], ...options], "", changed);
  const controls = {
    time: ["Time column", text({ placeholder: "Detect", list: "columns" })],
    zone: ["Time zone", text({ placeholder: "UTC", list: "zones" }), "Of times that have no offset"],
    day_order: [
      "Day order",
      menu("Day order", ["dmy", "Day first"], ["mdy", "Month first"], ["ymd", "Year first"]),
    ],
    decimal: ["Decimal mark", menu("Decimal mark", [".", "Point: 1,234.5"], [",", "Comma: 1.234,5"])],
    missing: ["Missing value", text({ placeholder: "None" }), "A code such as -9999"],
    running: ["Running when", text({ placeholder: "Always" }), "Such as feed > 5"],
    sheet: ["Worksheet", text({ placeholder: "Detect" })],
    encoding: ["Encoding", text({ placeholder: "Detect" }), "Such as cp1251"],
  };
  const zones = el(
    "datalist",
    { id: "zones" },
    Intl.supportedValuesOf("timeZone").map((value) => el("option", { value })),
  );
  return {
    node: el(
      "div.fields.many",
      Object.values(controls).map((parts) => field(...parts)),
      zones,
    ),
    settings() {
      const given = Object.entries(controls).map(([key, [, control]]) => [key, control.value.trim()]);
      return Object.fromEntries(
        given.filter(([, value]) => value).map(([key, value]) => [key, key === "missing" ? [value] : value]),
      );
    },
  };
}

function trainingOptions() {
  const name = el("input", { required: true, maxlength: 100, pattern: "[A-Za-z0-9][A-Za-z0-9_.\\-]*" });
  const lanes = select(
    "Strategies",
    [
      ["all", "Compare the usual set"],
      ["auto", "auto and last-value only"],
    ],
    "all",
    () => {},
  );
  const task = select(
    "Predict",
    [
      ["", "Values, or text as it is"],
      ["classify", "States only"],
    ],
    "",
    () => {},
  );
  const seconds = el("input", { type: "number", min: 1, value: 60, required: true });
  return {
    node: el(
      "div.fields",
      field("Name", name, "Letters, digits, _ . and -"),
      field("Predict", task, "States suit numeric grade codes"),
      field("Strategies", lanes, "auto serves at first"),
      field("First search, in seconds", seconds, "More time tries more pipelines"),
    ),
    suggest(fileName) {
      name.value = fileName
        .replace(/\..*/, "")
        .replace(/[^\w-]+/g, "-")
        .replace(/^[_-]+|-+$/g, "")
        .slice(0, 100);
    },
    settings: () => ({
      name: name.value,
      task: task.value || null,
      strategies: lanes.value === "auto" ? ["auto", LAST_VALUE] : null,
      search: { initial_seconds: Number(seconds.value) },
    }),
  };
}
