// A sensor's lanes and versions: what is inside them, and which one serves.
import { confirm, download } from "adaptsense/actions.js";
import { call, feed, get, send, session } from "adaptsense/api.js";
import { change } from "adaptsense/changes.js";
import { badge, el, empty, field, fill, heading, small, table } from "adaptsense/dom.js";
import { NONE, count, entry, errorText, moment, number } from "adaptsense/format.js";
import { sensorFrame } from "adaptsense/frame.js";
import {
  blend,
  mechanisms,
  petriNet,
  searchProgress,
  similarityMatrix,
  summaryOf,
} from "adaptsense/recipes.js";
import { equationCard, responseCard } from "adaptsense/responses.js";
import { meaningOf, strategyName } from "adaptsense/strategies.js";

const PAGE = 50;
const TRIALS_MS = 5000; // between looks at a running search

export function modelsPage(name, refresh) {
  const path = `sensors/${name}`;
  const frame = sensorFrame(name, "Models", refresh);
  let onShow = null; // the sensor as of the latest poll
  const operate = operations(name, () => onShow, refresh);
  const [serving, lanes, versions] = [el("div"), el("div"), el("section.card", { "aria-label": "Versions" })];
  const [net, weights, adaptations, search, similarity] = [
    petriNet(),
    blend(),
    mechanisms(),
    searchProgress(),
    similarityMatrix(),
  ];
  const [steps, equation, approved] = [responseCard(), equationCard(), el("div.stack")];
  let view = {}; // the user's choice of `strategy`, `version`, and the page of versions `before` a number
  const look = (next) => ((view = next), refresh());

  const drawing = feed(({ version, svg, file, fetchAs }) => {
    net.show(version, svg);
    const save = (format) => async () => download(`${file}.${format}`, await fetchAs(format));
    const button = (format) =>
      el("button", { title: `Save ${file}.${format}`, onclick: save(format) }, format.toUpperCase());
    fill(net.tools, ["svg", "pnml", "json"].map(button));
  });
  const trials = feed((found) => search.show(...found));
  const alike = feed((found) => similarity.show(...found));
  const insight = feed(({ file, sensor, chosen, responses, latest, equations, fetchEquation }) => {
    steps.show(
      file,
      sensor,
      chosen,
      typeof responses === "string" ? responses : entry(responses, chosen.name),
      entry(latest, chosen.name),
    );
    equation.show(sensor, chosen, entry(equations, chosen.name));
    const save = (format) => async () => download(`${file}-equation.${format}`, await fetchEquation(format));
    fill(
      equation.tools,
      ["csv", "json"].map((format) => el("button", { onclick: save(format) }, format.toUpperCase())),
    );
  });
  const compared = feed((found) => fill(approved, found && comparison(...found)));
  const lineage = feed(({ sensor, strategy, output, chosen, listed, serving }) => {
    const wanted = (each) => (view.version ? each.version === view.version : each.serving);
    const shown = listed.find(wanted) ?? serving ?? listed[0] ?? { recipe: {} };
    fill(versions, versionList(sensor, strategy, listed, shown, view, look, operate));
    weights.show(shown);
    adaptations.show(strategy, listed.toReversed());
    const query = { strategy, output };
    const fetchAs = async (format) =>
      (await call("GET", `${path}/versions/${shown.version}/pipeline`, { query: { ...query, format } })).text;
    const file = `${name}-${output}-${strategy}-${shown.version}`;
    drawing(file, null, async () => ({
      version: shown,
      file,
      fetchAs,
      svg: shown.recipe.net && (await fetchAs("svg")),
    }));
    const newest = sensor.pinned && shown.serving && sensor.lanes[strategy].version;
    // It follows the version that serves, but not at every step, since it takes a while.
    insight(
      [query, view.version, sensor.pinned && sensor.version, Boolean(shown.version)],
      [file, newest],
      async () => {
        const ask = (part, format) =>
          call("GET", `${path}/versions/${shown.version}/${part}`, { query: { strategy, format, logs: true } });
        const fetchEquation = async (format) => (await ask("equation", format)).text;
        const found = { file, sensor, chosen, fetchEquation };
        if (!chosen.numeric || !shown.version) return found;
        if (shown.pruned)
          return { ...found, responses: "This version's model was pruned. Pinning it fits it again." };
        return {
          ...found,
          responses: JSON.parse((await ask("response")).text),
          latest: newest > shown.version && (await get(`${path}/versions/${newest}/response`)),
          equations: !sensor.lot && JSON.parse(await fetchEquation("json")),
        };
      },
    );
    const piped = listed.some((each) => each.recipe.pipeline);
    alike([query, piped], sensor.lanes[strategy].version, async () => [
      strategy,
      piped ? await get(`${path}/similarity`, query) : { versions: [] },
    ]);
  });

  return {
    node: el(
      "div.stack",
      frame.node,
      el("section.card", { "aria-label": "Strategies" }, serving, lanes),
      approved,
      versions,
      steps.node,
      equation.node,
      weights.node,
      net.node,
      adaptations.node,
      el("div.columns", search.node, similarity.node),
      session.operates && el("div", el("button.danger", { onclick: operate.remove }, "Delete this sensor")),
    ),
    async poll() {
      const { sensor, output } = await frame.load();
      onShow = sensor;
      const strategy = view.strategy in sensor.lanes ? view.strategy : sensor.serve;
      const lane = sensor.lanes[strategy];
      const query = { strategy, output: output.name };
      fill(serving, servingHeading(sensor, operate));
      fill(lanes, laneTable(sensor, output, strategy, look, operate));
      const pin = output.numeric && sensor.pinned && sensor.version;
      compared(
        [pin, sensor.serve, sensor.pinned_bias, output.name],
        sensor.lanes[sensor.serve].through_batch,
        async () => pin && [sensor, entry(await get(`${path}/versions/${pin}/comparison`), output.name)],
      );
      lineage(
        [query, view.before, sensor.serve, sensor.pinned && sensor.version],
        [lane.version, sensor.version],
        async () => {
          const found = await get(`${path}/versions`, { strategy, before: view.before, limit: PAGE });
          const described = (each) => ({ ...each, recipe: entry(each.outputs, output.name)?.recipe ?? {} });
          // A pinned version may be too old to be on this page of versions.
          const pinned = sensor.pinned && strategy === sensor.serve && !view.before;
          const serving = pinned ? described(await get(`${path}/versions/${sensor.version}`)) : null;
          return { sensor, ...query, chosen: output, listed: found.versions.map(described), serving };
        },
      );
      const searching = sensor.started && (lane.pending || lane.searching);
      trials(query, searching ? Math.floor(Date.now() / TRIALS_MS) : lane.through_batch, async () => [
        strategy,
        (await get(`${path}/trials`, query)).trials,
      ]);
    },
  };
}

/** Each of these asks first, since it changes what the plant is told. */
function operations(name, onShow, refresh) {
  const path = `sensors/${name}`;
  const ask = (title, text, verb, method, part, body) =>
    change(onShow(), refresh, { title, text, verb, method, part, body: () => body });
  return {
    serve: (strategy, { pinned, version, serve }) =>
      ask(
        `Serve ${strategy}?`,
        "Its latest version answers from the next row on, and it keeps adapting." +
          (pinned ? ` This ends the pin on version ${version} of ${serve}.` : ""),
        "Serve",
        "PATCH",
        "",
        { serve: strategy },
      ),
    pin(verb, strategy, version) {
      const sensor = onShow();
      const option = (value, text) => el("option", { value, selected: value === sensor.pinned_bias }, text);
      const choice = el("select", option("frozen", "Frozen too"), option("live", "Live: it follows the lab"));
      change(sensor, refresh, {
        title: `Serve version ${version} of ${strategy}?`,
        text: "It answers from the next row on, and stays until you unpin it. The strategies carry on learning meanwhile.",
        verb,
        method: "PUT",
        part: "/pin",
        fields: sensor.task === "classify" ? {} : { bias: field("Bias", choice) },
        body: ({ bias }) => ({ strategy, version, bias }),
      });
    },
    unpin: () =>
      ask("Unpin?", "The strategy's latest version answers from the next row on.", "Unpin", "DELETE", "/pin"),
    pause: () =>
      ask(
        "Pause adaptation?",
        "Batches are scored but not learnt. After you resume, the next batch catches up.",
        "Pause",
        "PATCH",
        "",
        { paused: true },
      ),
    resume: () =>
      ask(
        "Resume adaptation?",
        "The next batch also learns the labels that came during the pause.",
        "Resume",
        "PATCH",
        "",
        { paused: false },
      ),
    remove: () =>
      confirm({
        title: `Delete ${name}?`,
        text: "All its rows, lab results and versions are deleted for good, and the plant gets no more predictions from it.",
        verb: "Delete",
        word: name,
        act: async () => (await send("DELETE", path), (location.hash = "#/")),
      }),
  };
}

/** The pinned version's errors beside those of its strategy, which goes on adapting. */
function comparison({ version, serve, pinned_bias }, found) {
  const title = `Version ${version} against adapting`;
  const card = (...parts) => el("section.card", { "aria-label": title }, parts);
  if (!found) return card(heading(title, "No lab result has been scored since this version was made."));
  const { results, mae } = found;
  const gain = Math.round(100 * (1 - mae.adapting / mae[pinned_bias])) || 0;
  const text = `On the latest ${count(results, "lab result")}, adapting had ${Math.abs(gain)}% ${gain < 0 ? "more" : "less"} error. Responses, below, has the gains of both.`;
  const names = { frozen: "With a frozen bias", live: "With a live bias", adapting: `${serve}, adapting` };
  const rows = Object.entries(names).map(([kind, name]) => ({
    marked: kind === pinned_bias,
    cells: [name, number(mae[kind], 3)],
  }));
  return card(heading(title, text), table(["Model", "#Error"], rows));
}

function servingHeading(sensor, operate) {
  const state = sensor.ready
    ? `Version ${sensor.version} of ${sensor.serve} serves${sensor.pinned ? ", and is pinned" : ""}${sensor.pinned_bias === "live" ? " with a live bias" : ""}.`
    : `${sensor.serve} will serve once it has a version.`;
  const hint = `${state} ${sensor.paused ? "Adaptation is paused. " : ""}Click a strategy to look inside it.`;
  const buttons = [
    sensor.pinned && el("button.primary", { onclick: operate.unpin }, "Unpin"),
    el(
      "button",
      { onclick: sensor.paused ? operate.resume : operate.pause },
      sensor.paused ? "Resume adaptation" : "Pause adaptation",
    ),
  ];
  return heading(
    "Strategies",
    hint,
    session.operates ? buttons : el("span.hint", "Changes need an admin key."),
  );
}

function laneTable(sensor, output, chosen, look, operate) {
  const rows = Object.entries(sensor.lanes).map(([strategy, lane]) => ({
    marked: strategy === chosen,
    cells: [
      el("button.link", { onclick: () => look({ strategy }) }, strategyName(strategy)),
      el("span.hint", meaningOf(strategy)),
      errorText(lane.errors, output),
      lane.version ?? NONE,
      laneState(sensor, lane),
      el(
        "div.tools",
        strategy === sensor.serve
          ? el("span.flag", "serves")
          : session.operates &&
              el(
                "button",
                {
                  disabled: !lane.version,
                  "aria-label": `Serve ${strategy}`,
                  onclick: () => operate.serve(strategy, sensor),
                },
                "Serve",
              ),
      ),
    ],
  }));
  return table(["Strategy", "What it does", "#Error", "#Version", "State", ""], rows);
}

export function laneState(sensor, lane) {
  if (!sensor.started) return "waiting for history";
  if (lane.through_batch === null) return badge("neutral", "training");
  if (lane.failure) return [badge("caution", "failed"), small(lane.failure)];
  return el(
    "span.nowrap",
    lane.pending
      ? `${count(lane.pending, "batch", "batches")} behind`
      : lane.searching
        ? "searching"
        : "up to date",
  );
}

function versionList(sensor, strategy, listed, shown, view, look, operate) {
  const oldest = listed.at(-1)?.version;
  const paging = [
    view.before && el("button", { onclick: () => look({ strategy }) }, "Newest"),
    oldest > 1 && el("button", { onclick: () => look({ strategy, before: oldest }) }, "Older"),
  ];
  const action = ({ version, serving }) => {
    const verb = strategy === sensor.serve && version < sensor.version ? "Roll back" : "Pin";
    const pinned = serving && sensor.pinned;
    const label = pinned
      ? `Change the bias of version ${version}`
      : `${verb}${verb === "Pin" ? "" : " to"} version ${version} of ${strategy}`;
    const button = el(
      "button",
      { "aria-label": label, onclick: () => operate.pin(verb, strategy, version) },
      pinned ? "Bias" : verb,
    );
    return el(
      "div.tools",
      serving && el("span.flag", pinned ? "pinned" : "serves"),
      session.operates && !(pinned && sensor.task === "classify") && button,
    );
  };
  const rows = listed.map((each) => ({
    marked: each === shown,
    cells: [
      el(
        "button.link",
        {
          onclick: () => look({ strategy, before: view.before, version: each.version }),
        },
        `Version ${each.version}`,
      ),
      el("span.nowrap", each.batch ? `batch ${each.batch}` : "history"),
      el("span.nowrap", moment(each.created, sensor.zone)),
      [summaryOf(each.recipe), each.pruned && small("Pruned: pinning first refits it from its recipe.")],
      action(each),
    ],
  }));
  return [
    heading(`Versions of ${strategy}`, "Click a version to see its model below.", paging),
    rows.length
      ? el("div.limited.short", table(["Version", "Learnt through", "Made", "Model", ""], rows))
      : empty("It has no version yet."),
  ];
}
