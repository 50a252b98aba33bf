// A sensor's strategies: how each does, and which one serves.
import { get, session } from "adaptsense/api.js";
import { badge, button, card, component, el, heading, ref, small, table } from "adaptsense/dom.js";
import { NONE, count, entry, errorText, number } from "adaptsense/format.js";
import { sensorFrame } from "adaptsense/frame.js";
import { fed } from "adaptsense/polling.js";
import { pause, remove, resume, serve, unpin } from "adaptsense/serving.js";
import { meaningOf, strategyName } from "adaptsense/strategies.js";
import { Versions } from "adaptsense/versions.js";

export const ModelsPage = component(["name"], ({ name }) => {
  const frame = sensorFrame(name, "Models");
  const clicked = ref(null); // a strategy
  return () =>
    frame(({ sensor, output }) => {
      const strategy = entry(sensor.lanes, clicked.value) ? clicked.value : sensor.serve;
      return [
        el(
          "section.card",
          { "aria-label": "Strategies" },
          servingHeading(sensor),
          laneTable(sensor, output, strategy, (chosen) => (clicked.value = chosen)),
        ),
        sensor.pinned && output.numeric && PinComparison({ sensor, output }),
        Versions({ key: strategy, sensor, output, strategy }),
        session.operates &&
          el(
            "div",
            button("Delete this sensor", () => remove(sensor), { class: "danger" }),
          ),
      ];
    });
});

/** The pinned version's errors beside those of its strategy, which goes on adapting. */
const PinComparison = component(["sensor", "output"], (props) => {
  const compared = fed(
    () => [props.sensor.serve, props.sensor.version],
    () => props.sensor.lanes[props.sensor.serve].through_batch,
    () => get(`sensors/${props.sensor.name}/versions/${props.sensor.version}/comparison`),
  );
  return () => compared.value && comparison(props.sensor, entry(compared.value, props.output.name));
});

function comparison({ version, serve, pinned_bias }, found) {
  const title = `Version ${version} against adapting`;
  if (!found) return card(title, "No lab result has been scored since this version was made.");
  const { results, mae } = found;
  const gain = Math.round(100 * (1 - mae.adapting / mae[pinned_bias])) || 0;
  const text = `On the latest ${count(results, "lab result")}, adapting had ${Math.abs(gain)}% ${gain < 0 ? "more" : "less"} error. Responses, below, has the gains of both.`;
  const names = { frozen: "With a frozen bias", live: "With a live bias", adapting: `${serve}, adapting` };
  const rows = Object.entries(names).map(([kind, name]) => ({
    marked: kind === pinned_bias,
    cells: [name, number(mae[kind], 3)],
  }));
  return card(title, text, table(["Model", "#Error"], rows));
}

function servingHeading(sensor) {
  const state = sensor.ready
    ? `Version ${sensor.version} of ${sensor.serve} serves${sensor.pinned ? ", and is pinned" : ""}${sensor.pinned_bias === "live" ? " with a live bias" : ""}.`
    : `${sensor.serve} will serve once it has a version.`;
  const hint = `${state} ${sensor.paused ? "Adaptation is paused. " : ""}Errors include results that are held or set aside. Click a strategy to look inside it.`;
  const buttons = [
    sensor.pinned && el("button.primary", { onclick: () => unpin(sensor) }, "Unpin"),
    el(
      "button",
      { onclick: () => (sensor.paused ? resume : pause)(sensor) },
      sensor.paused ? "Resume adaptation" : "Pause adaptation",
    ),
  ];
  return heading(
    "Strategies",
    hint,
    session.operates ? buttons : el("span.hint", "Changes need an admin key."),
  );
}

function laneTable(sensor, output, chosen, choose) {
  const rows = Object.entries(sensor.lanes).map(([strategy, lane]) => ({
    marked: strategy === chosen,
    cells: [
      el("button.link", { onclick: () => choose(strategy) }, strategyName(strategy)),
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
                  onclick: () => serve(sensor, strategy),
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
