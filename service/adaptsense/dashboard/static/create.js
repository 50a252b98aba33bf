// A new sensor from files: see how they are read, choose targets and limits, and start the training.
import { session } from "adaptsense/api.js";
import { columnTable, suspiciousColumns } from "adaptsense/columns.js";
import {
  bound,
  button,
  card,
  component,
  el,
  field,
  notice,
  onUnmounted,
  reactive,
  ref,
  select,
  shallowRef,
  small,
} from "adaptsense/dom.js";
import { NO_READING, newDraft, onboard, questionOf, readDraft } from "adaptsense/draft.js";
import { offerList } from "adaptsense/offers.js";
import { limitsOf, pairing, questions } from "adaptsense/outlook.js";
import { addFile, refusal, sourceCard } from "adaptsense/sources.js";
import { LAST_VALUE } from "adaptsense/strategies.js";
import { typedCodes } from "adaptsense/typed.js";
import { LABELS, inPageWords } from "adaptsense/wording.js";

const FORMS =
  "CSV, Excel, Parquet, JSON or ARFF, gzipped or not. The lab's results may be in files or sheets of their own.";

export const NewSensorPage = component([], () => {
  if (!session.creates)
    return () =>
      notice("neutral", "This key cannot make sensors", "Sign in with an admin key for all sensors.");
  const [draft, reading] = [reactive(newDraft()), shallowRef(NO_READING)];
  const training = reactive({ name: "", area: "", task: "", lanes: "all", seconds: "60" });
  // Each of the two is `{about, shown}`, and shows only while the choices are those that it is about.
  const [backtest, objection] = [shallowRef(null), shallowRef(null)];
  const [testing, storing] = [ref(false), ref(false)];
  const attempt = crypto.getRandomValues(new Uint32Array(4)).join("-"); // a repeat then makes no second sensor
  const tested = () => JSON.stringify([questionOf(draft), [...draft.limits], training.task]);
  const chosen = () => JSON.stringify([tested(), training]);
  const ready = () => reading.value.readable && draft.targets.length > 0;
  let [work, released, onShow] = [Promise.resolve(), null, true];
  onUnmounted(() => (onShow = false));

  /** Readings follow one another, and a click waits for the last. So no button is ever disabled under the mouse. */
  const changed = () => (work = work.then(read).catch(reportError));

  async function read() {
    if (!draft.sources.length) return void (Object.assign(draft, newDraft()), (reading.value = NO_READING));
    const { asked, readable, misfit } = reading.value;
    if (asked === questionOf(draft) && readable && !misfit) return;
    const found = await readDraft(draft, reading.value);
    await released; // nothing moves while a button is being pressed
    const focused = document.activeElement;
    reading.value = found;
    await Vue.nextTick();
    if (document.activeElement === document.body) focused.focus(); // its row has moved
  }

  function pressed(event) {
    if (!event.target.closest("button")) return;
    released = new Promise((resolve) => {
      for (const end of ["pointerup", "pointercancel"])
        addEventListener(end, () => setTimeout(resolve), { once: true });
    });
  }

  function take([...picked]) {
    if (picked.length && !draft.sources.length) training.name = nameFrom(picked[0].name);
    for (const file of picked) work = work.then(() => addFile(draft.sources, file)).catch(reportError);
    changed();
  }

  async function tryOut() {
    if (testing.value) return;
    testing.value = true;
    await changed();
    const about = tested();
    try {
      if (!ready()) return;
      const settings = { name: "draft", task: training.task || null, limits: limitsOf(draft) };
      const { recommendation, assumptions } = await onboard(reading.value, settings, { backtest: true });
      const notes = assumptions.map((text) => small(inPageWords(text)));
      backtest.value = {
        about,
        shown: notice("neutral", "The backtest's answer", inPageWords(recommendation), notes),
      };
    } catch (error) {
      backtest.value = { about, shown: refusal(error, "The backtest cannot run") };
    } finally {
      testing.value = false;
    }
  }

  async function create(event) {
    event.preventDefault();
    if (storing.value) return;
    storing.value = true;
    await changed();
    const about = chosen();
    try {
      if (!ready()) return;
      const settings = { ...trainingSettings(training), limits: limitsOf(draft) };
      const doubts = questions(reading.value.columns, settings.limits, settings.task);
      if (doubts.length && objection.value?.raised !== doubts.join()) {
        const shown = notice("caution", "Please check", doubts, "To go on as it is, press the button again.");
        return void (objection.value = { about, shown, raised: doubts.join() });
      }
      objection.value = { raised: doubts.join() };
      const { name } = await onboard(reading.value, settings, {}, { "Idempotency-Key": attempt });
      if (onShow) location.hash = `#/sensors/${name}/connect`;
    } catch (error) {
      objection.value = { ...objection.value, about, shown: refusal(error, "The sensor was not made") };
    } finally {
      storing.value = false;
    }
  }

  function targetCard() {
    const { columns, plant, outlook, misfit, asked, clock } = reading.value;
    const ofPlant = (list) => plant.flatMap(({ preview }) => preview[list]);
    const paired = misfit
      ? refusal(misfit, "The files do not fit together")
      : outlook && pairing(reading.value);
    return card(
      "Targets and limits",
      "Make each column that the lab measures a target. Limits are optional, and give the states low, normal and high.",
      el(
        "div.stack",
        columnTable(columns, draft, changed),
        [suspiciousColumns(ofPlant("suspicious"))],
        [offerList([...(outlook?.suggested ?? []), ...ofPlant("suggested")], draft, changed)],
        plantFields(draft.plant, clock, changed),
        el(asked === questionOf(draft) ? "div.stack" : "div.stack.stale", [paired]),
      ),
    );
  }

  function backtestCard() {
    const outdated = el("p.hint", "Your choices have changed since the last backtest.");
    const answer = backtest.value && (backtest.value.about === tested() ? backtest.value.shown : outdated);
    return card(
      "Is this sensor worth it?",
      "The backtest learns from the first 70%, and compares auto with repeating the last lab value on the rest.",
      el(
        "div.stack",
        [testing.value ? el("p.hint", "Running the backtest…") : answer],
        el("div.toolbar", button("Run a backtest", tryOut, { disabled: !ready() })),
      ),
    );
  }

  function trainCard() {
    const lacking = reading.value.readable ? "Choose a target first." : "A file cannot be read; see above.";
    return card(
      "Train",
      null,
      el(
        "form.stack",
        { onsubmit: create },
        trainingFields(training),
        [objection.value?.about === chosen() && objection.value.shown],
        el(
          "div.toolbar",
          el("button.primary", { disabled: !ready() || storing.value }, "Create and train"),
          el("span.hint", storing.value ? "Storing the history…" : !ready() && lacking),
        ),
      ),
    );
  }

  const zones = Intl.supportedValuesOf("timeZone");
  const suggestions = (id, values) =>
    el(
      "datalist",
      { id },
      values.map((value) => el("option", { value })),
    );
  return () =>
    el(
      "div.stack",
      { onpointerdown: pressed },
      el("h1", "New sensor"),
      dropZone(draft.sources.length > 0, take),
      draft.sources.map((source) => sourceCard(source, draft.sources, reading.value, changed)),
      reading.value.columns.length > 0 && [targetCard(), backtestCard(), trainCard()],
      suggestions(
        "columns",
        reading.value.columns.map(({ name }) => name),
      ),
      suggestions("zones", zones),
    );
});

const dropZone = (used, take) =>
  el(
    used ? "label.drop.chosen" : "label.drop",
    {
      ondragover: (event) => event.preventDefault(),
      ondrop: (event) => (event.preventDefault(), take(event.dataTransfer.files)),
    },
    el("input", {
      type: "file",
      multiple: true,
      "aria-label": "File",
      onchange: ({ target }) => (take(target.files), (target.value = "")),
    }),
    el(
      "div",
      el("h2", "Drop the historian's export and the lab's results here, or click to choose"),
      small(FORMS),
    ),
  );

/** What holds for all files, and for later uploads too. */
function plantFields(plant, clock, changed) {
  const text = (name, placeholder, more) =>
    el("input", { placeholder, ...more, ...bound(plant, name), onchange: changed });
  const codes = typedCodes(plant.missing).map((code) => `“${code}”`);
  const systems = Object.entries({
    "": "Detect",
    "opc-ua": "OPC UA",
    "opc-da": "OPC DA",
    ip21: "IP.21",
    aveva: "AVEVA",
  });
  return el(
    "div.fields",
    field(
      "Plant's clock",
      text("zone", clock ?? "UTC", { list: "zones" }),
      "For the charts, later uploads, and files that have no zone of their own",
    ),
    field(
      LABELS.missing,
      text("missing", "None"),
      codes.length ? `Read as ${codes.join(" and ")}` : "Codes such as -9999, -999",
    ),
    field(LABELS.running, text("running", "Always"), "Such as feed > 5"),
    field(LABELS.label_delay, text("label_delay", "None"), "Such as 3h. It keeps the backtest honest"),
    field(LABELS.sample_points, text("sample_points", "The only one"), "Where the lab reports several"),
    field(
      LABELS.quality,
      select(LABELS.quality, systems, plant.quality, (system) => ((plant.quality = system), changed())),
      "Where the export has them as numbers",
    ),
  );
}

function trainingFields(training) {
  const text = (name, rules) => el("input", { ...rules, ...bound(training, name) });
  const menu = (label, name, options, hint) =>
    field(
      label,
      select(label, Object.entries(options), training[name], (chosen) => (training[name] = chosen)),
      hint,
    );
  return el(
    "div.fields",
    field(
      LABELS.name,
      text("name", { required: true, maxlength: 100, pattern: "[A-Za-z0-9][A-Za-z0-9_.\\-]*" }),
      "Letters, digits, _ . and -",
    ),
    field(LABELS.area, text("area", { placeholder: "None" }), "The part of the site, for the Overview"),
    menu(
      LABELS.task,
      "task",
      { "": "Values, or text as it is", classify: "States only" },
      "States suit a target of numeric codes",
    ),
    menu(
      "Strategies",
      "lanes",
      { all: "Compare the usual set", auto: "auto and last-value only" },
      "auto serves at first",
    ),
    field(
      "First search, in seconds",
      text("seconds", { type: "number", min: 1, required: true }),
      "More time tries more pipelines",
    ),
  );
}

const trainingSettings = ({ name, area, task, lanes, seconds }) => ({
  name,
  area: area.trim() || undefined,
  task: task || null,
  strategies: lanes === "auto" ? ["auto", LAST_VALUE] : null,
  search: { initial_seconds: Number(seconds) },
});

const nameFrom = (fileName) =>
  fileName
    .replace(/\..*/, "")
    .replace(/[^\w-]+/g, "-")
    .replace(/^[_-]+|-+$/g, "")
    .slice(0, 100);
