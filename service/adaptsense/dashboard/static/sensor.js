// One sensor: whether it can be trusted, and the evidence.
import { ago, errorsOf, get } from "adaptsense/api.js";
import { card, component, el, empty, tile } from "adaptsense/dom.js";
import {
  Agreement,
  BatchErrors,
  believedText,
  failureList,
  gradeErrors,
  leaderboard,
} from "adaptsense/evidence.js";
import {
  NONE,
  count,
  entry,
  errorText,
  moment,
  percent,
  range,
  resultsOf,
  valueOf,
} from "adaptsense/format.js";
import { sensorFrame, verdict } from "adaptsense/frame.js";
import { HealthCards } from "adaptsense/health.js";
import { HistoryCard } from "adaptsense/history.js";
import { LotsCard } from "adaptsense/lots.js";
import { fed } from "adaptsense/polling.js";
import { strategyName } from "adaptsense/strategies.js";
import { alarms, qualityOf } from "adaptsense/trust.js";

const BATCHES = 200;

export const SensorPage = component(["name"], ({ name }) => {
  const loadErrors = errorsOf(name, BATCHES);
  const frame = sensorFrame(name, "Sensor", async () => ({ errors: await loadErrors() }));
  return () =>
    frame(({ sensor, output, errors }) => [
      verdict(sensor),
      el(
        "div.tiles",
        latestTile(sensor, output),
        errorTile(errors.served, output),
        servingTile(sensor),
        dataTile(sensor),
      ),
      (sensor.rows > 0 || sensor.waiting > 0) && evidence(sensor, output, errors),
    ]);
});

function evidence(sensor, output, errors) {
  const lane = errors.strategies[sensor.serve];
  return [
    sensor.span
      ? HistoryCard({ sensor, output })
      : card("Trend", null, empty("There are no rows yet. The Connect page shows how to send some.")),
    sensor.lot && sensor.span && output.numeric && LotsCard({ sensor, output }),
    gradeErrors(errors, output, sensor.serve),
    leaderboard(errors, output, sensor.serve, "serves"),
    lane &&
      resultsOf(lane, output) > 0 &&
      el(
        "div.columns",
        BatchErrors({ errors, output, marked: sensor.serve }),
        ServedAgreement({ sensor, output, lane }),
      ),
    failureList(errors),
    HealthCards({ sensor }),
  ];
}

const ServedAgreement = component(["sensor", "output", "lane"], (props) => {
  const query = () =>
    props.output.numeric ? { strategy: props.sensor.serve, output: props.output.name } : null;
  const scored = fed(
    query,
    () => props.lane.through_batch,
    () => get(`sensors/${props.sensor.name}/scored`, query()),
  );
  return () =>
    Agreement({ strategy: props.sensor.serve, lane: props.lane, scored: scored.value, output: props.output });
});

export function latestTile({ latest, zone, auto }, output) {
  const title = `Latest ${output.numeric ? output.name : output.title}`;
  if (!latest) return tile(title, NONE, "No prediction yet");
  const value = output.numeric ? [valueOf(latest, output), el("span.unit", output.unit)] : latest.state;
  const interval = entry(latest.intervals, output.name);
  const [likeliest] = Object.entries(entry(latest.probabilities, output.name) ?? {}).sort(
    ([, a], [, b]) => b - a,
  );
  const details = [
    interval && `${percent(auto.coverage)} interval ${range(interval)}`,

    !output.numeric && likeliest?.[0] === latest.state && `probability ${percent(likeliest[1])}`,
  ];
  const place = latest.time ? moment(latest.time, zone) : `row ${latest.id}`;
  return tile(
    title,
    [value, alarms(latest, output)],
    details.find(Boolean),
    [place, latest.grade != null && `grade ${latest.grade}`, `quality ${qualityOf(latest, output)}`]
      .filter(Boolean)
      .join(", "),
  );
}

export function errorTile(served, output) {
  const [reference, results] = [served.last_value, resultsOf(served, output)];
  const coverage = entry(served.coverage, output.name);
  const within = coverage === undefined ? "" : `, ${percent(coverage)} within the interval`;
  return tile(
    output.numeric ? "Served error (mean absolute)" : "Served error",
    errorText(served, output),
    resultsOf(reference, output) > 0 && `against ${errorText(reference, output)} for the last lab value`,
    results ? count(results, "lab result") + within : "No served prediction has a lab result yet",
    believedText(entry(served.believed, output.name), output),
  );
}

export function servingTile(sensor) {
  const lanes = Object.values(sensor.lanes);
  const failures = lanes.reduce((sum, lane) => sum + lane.failures, 0);
  return tile(
    "Serving",
    [strategyName(sensor.serve), sensor.pinned && el("span.flag", "pinned")],
    sensor.ready
      ? `version ${sensor.version}; ${count(sensor.batches, "batch", "batches")} so far`
      : "no version yet",
    `${sensor.started && sensor.pending ? `${count(sensor.pending, "step")} to do` : "no backlog"}, ${failures ? count(failures, "failure") : "no failures"}`,
  );
}

function dataTile(sensor) {
  return tile(
    "Last row received",
    ago(sensor.row_received),
    sensor.label_received
      ? `last lab result${sensor.targets.length > 1 ? " of any target" : ""} ${ago(sensor.label_received)}`
      : "no lab result yet",
    `${count(sensor.rows, "row")} stored`,
  );
}
