// A new sensor from files: see how they are read, choose targets and limits, and start the training.
import { session, upload } from "adaptsense/api.js";
import { columnTable, newDraft, suspiciousColumns } from "adaptsense/columns.js";
import { card, el, field, fill, notice, select, small } from "adaptsense/dom.js";
import { offerList, takenSettings } from "adaptsense/offers.js";
import { limitsOf, pairing, questions } from "adaptsense/outlook.js";
import { allColumns, newSource, ordered, refusal } from "adaptsense/sources.js";
import { LAST_VALUE } from "adaptsense/strategies.js";

const FORMS =
  "CSV, xlsx, JSON or ARFF, gzipped or not. The lab's results may be in files or sheets of their own.";

export function newSensorPage() {
  if (!session.creates)
    return {
      node: notice("neutral", "This key cannot make sensors", "Sign in with an admin key for all sensors."),
    };
  let [sources, draft, confirmed] = [[], newDraft(), null];
  let [work, released] = [Promise.resolve(), null];
  const attempt = crypto.getRandomValues(new Uint32Array(4)).join("-"); // a repeat then makes no second sensor
  const [files, columns, offers, paired, answer, problem] = Array.from({ length: 6 }, () => el("div.stack"));
  const columnNames = el("datalist", { id: "columns" });
  const zones = Intl.supportedValuesOf("timeZone").map((value) => el("option", { value }));
  const [plant, training] = [plantOptions(changed), trainingOptions()];
  const go = el("button.primary", "Create and train");
  const ask = el("button", { type: "button", onclick: tryOut }, "Run a backtest");
  const next = el("span.hint");
  const steps = el(
    "div.stack",
    { hidden: true },
    card(
      "Targets and limits",
      "Make each column that the lab measures a target. Limits are optional, and give the states low, normal and high.",
      el("div.stack", columns, offers, plant.node, paired),
    ),
    card(
      "Is this sensor worth it?",
      "The backtest learns from the first 70%, and compares auto with repeating the last lab value on the rest.",
      el("div.stack", answer, el("div.toolbar", ask)),
    ),
    card(
      "Train",
      null,
      el("form.stack", { onsubmit: create }, training.node, problem, el("div.toolbar", go, next)),
    ),
  );
  const picker = el("input", {
    type: "file",
    multiple: true,
    "aria-label": "File",
    onchange: () => take(picker.files),
  });
  const drop = el(
    "label.drop",
    { ondragover: (event) => event.preventDefault(), ondrop: dropped },
    picker,
    el(
      "div",
      el("h2", "Drop the historian's export and the lab's results here, or click to choose"),
      small(FORMS),
    ),
  );
  const page = {
    changed,
    remove: (source) => use(sources.filter((other) => other !== source)),
    addSheet: (file, sheet) => use([...sources, newSource(file, page, sheet)]),
  };

  function dropped(event) {
    event.preventDefault();
    take(event.dataTransfer.files);
  }

  /** A file that is added again, once it is mended, takes its own place. */
  function take([...picked]) {
    if (picked.length && !sources.length) training.suggest(picked[0].name);
    const others = sources.filter(({ file }) => !picked.some(({ name }) => name === file.name));
    use([...others, ...picked.map((file) => newSource(file, page))]);
    picker.value = "";
  }

  function use(chosen) {
    sources = chosen;
    if (!sources.length) draft = newDraft();
    drop.classList.toggle("chosen", sources.length > 0);
    files.replaceChildren(...sources.map(({ node }) => node));
    changed();
  }

  /** Readings follow one another, and a click waits for the last. So no button is ever disabled under the mouse. */
  function changed() {
    fill(answer);
    work = work.then(read).catch(reportError);
  }

  const readable = () => sources.length > 0 && sources.every(({ preview }) => preview);

  async function read() {
    const { running, label_delay, ...rest } = plant.settings(draft.targets);
    const { grade, lot } = takenSettings(draft);
    const settings = { ...rest, grade, lot, targets: draft.targets, ignore: draft.ignore, tags: draft.tags };
    for (const source of sources) await source.read(settings);
    let [outlook, suggested] = [null, []];
    if (readable() && draft.targets.length) {
      outlook = await onboard({ name: "draft" }, { dry_run: true }).then(
        (found) => {
          suggested = found.suggested;
          return pairing(found, [...new Set(sources.map((each) => each.options().zone ?? "UTC"))]);
        },
        (error) => refusal(error, "The files do not fit together"),
      );
    }
    await released; // nothing moves while a button is being pressed
    for (const source of sources) source.show(sources.filter((other) => other !== source));
    fill(paired, outlook);
    if (readable()) suggested.push(...ordered(sources).plant.flatMap(({ preview }) => preview.suggested));
    fill(offers, offerList(suggested, draft, changed));
    [go.disabled, ask.disabled] = Array(2).fill(!readable() || !draft.targets.length);
    fill(
      next,
      !readable() ? "A file cannot be read; see above." : !draft.targets.length && "Choose a target first.",
    );
    steps.hidden = !sources.length || (steps.hidden && !readable());
    if (!readable()) return;
    const groups = ordered(sources);
    const suspicious = groups.plant.flatMap(({ preview }) => preview.suspicious);
    fill(columns, columnTable(allColumns(groups), draft, changed), suspiciousColumns(suspicious));
    fill(
      columnNames,
      draft.columns.map(({ name }) => el("option", { value: name })),
    );
    training.suggestZone(groups.plant[0].options().zone);
  }

  function onboard(more, query, headers) {
    const groups = ordered(sources);
    const [body, all] = [new FormData(), [...groups.plant, ...groups.lab]];
    const { targets, ignore, tags } = draft;
    const time = groups.plant[0].options().time;
    body.append(
      "sensor",
      JSON.stringify({ ...plant.settings(targets), ...takenSettings(draft), targets, ignore, tags, time, ...more }),
    );
    body.append("options", JSON.stringify(all.map((each) => ({ zone: "UTC", ...each.options() }))));
    for (const { file } of all) body.append("files", file);
    return upload(
      "onboard",
      all.map(({ file }) => file),
      { query, body, headers },
    );
  }

  async function tryOut() {
    await work;
    if (!readable()) return;
    fill(answer, el("p.hint", "Running the backtest…"));
    try {
      const settings = { name: "draft", task: training.settings().task, limits: limitsOf(draft) };
      const { recommendation, assumptions } = await onboard(settings, { backtest: true });
      fill(
        answer,
        notice(
          "neutral",
          "The backtest's answer",
          recommendation,
          assumptions.map((text) => small(text)),
        ),
      );
    } catch (error) {
      fill(answer, refusal({ status: 422, message: error.message, ...error }, "The backtest cannot run"));
    }
  }

  async function create(event) {
    event.preventDefault();
    await work;
    if (go.disabled) return;
    go.disabled = true;
    try {
      const settings = { ...training.settings(), limits: limitsOf(draft) };
      const doubts = questions(draft.columns, settings.limits, settings.task);
      if (doubts.length && confirmed !== doubts.join()) {
        confirmed = doubts.join();
        return fill(
          problem,
          notice("caution", "Please check", doubts, "To go on as it is, press the button again."),
        );
      }
      fill(problem);
      fill(next, "Storing the history…");
      const { name } = await onboard(settings, {}, { "Idempotency-Key": attempt });
      if (steps.isConnected) location.hash = `#/sensors/${name}/connect`;
    } catch (error) {
      fill(problem, refusal({ status: 422, message: error.message, ...error }, "The sensor was not made"));
    } finally {
      fill(next);
      go.disabled = false;
    }
  }

  function pressed(event) {
    if (!event.target.closest("button")) return;
    released = new Promise((resolve) => {
      for (const end of ["pointerup", "pointercancel"])
        addEventListener(end, () => setTimeout(resolve), { once: true });
    });
  }

  const lists = [columnNames, el("datalist", { id: "zones" }, zones)];
  return {
    node: el("div.stack", { onpointerdown: pressed }, el("h1", "New sensor"), drop, files, steps, lists),
  };
}

/** What holds for all files, and for later uploads too. */
function plantOptions(changed) {
  const text = (placeholder) => el("input", { onchange: changed, placeholder });
  const [missing, running, delay, point] = ["None", "Always", "None", "The only one"].map(text);
  const given = (input) => input.value.trim() || undefined;
  return {
    node: el(
      "div.fields",
      field("Missing value", missing, "A code such as -9999"),
      field("Running when", running, "Such as feed > 5"),
      field("The lab's delay", delay, "Such as 3h. It keeps the backtest honest"),
      field("Sample point", point, "Where the lab reports several"),
    ),
    settings: (targets) => ({
      missing: given(missing) && [given(missing)],
      running: given(running),
      label_delay: /^\d+$/.test(given(delay)) ? Number(given(delay)) : given(delay),
      sample_points: given(point) && Object.fromEntries(targets.map((target) => [target, given(point)])),
    }),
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
  const zone = el("input", { placeholder: "UTC", list: "zones", oninput: () => (typed = true) });
  let typed = false;
  return {
    node: el(
      "div.fields",
      field("Name", name, "Letters, digits, _ . and -"),
      field("Predict", task, "States suit a target of numeric codes"),
      field("Strategies", lanes, "auto serves at first"),
      field("Plant's clock", zone, "The zone of the charts, and of later uploads without an offset"),
      field("First search, in seconds", seconds, "More time tries more pipelines"),
    ),
    suggest(fileName) {
      name.value = fileName
        .replace(/\..*/, "")
        .replace(/[^\w-]+/g, "-")
        .replace(/^[_-]+|-+$/g, "")
        .slice(0, 100);
    },
    suggestZone(ofRows) {
      if (!typed) zone.value = ofRows ?? "";
    },
    settings: () => ({
      name: name.value,
      zone: zone.value.trim() || "UTC",
      task: task.value || null,
      strategies: lanes.value === "auto" ? ["auto", LAST_VALUE] : null,
      search: { initial_seconds: Number(seconds.value) },
    }),
  };
}
