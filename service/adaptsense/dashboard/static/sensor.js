// One sensor: whether it can be trusted, and the evidence.
import { ago, errorsOf, feed, get } from "adaptsense/api.js";
import { el, fill, tile } from "adaptsense/dom.js";
import { agreement, batchErrors, failureList, gradeErrors, leaderboard } from "adaptsense/evidence.js";
import { NONE, count, entry, errorText, moment, percent, range, valueOf } from "adaptsense/format.js";
import { sensorFrame, verdict } from "adaptsense/frame.js";
import { healthCards } from "adaptsense/health.js";
import { historyCard } from "adaptsense/history.js";
import { lotsCard } from "adaptsense/lots.js";
import { strategyName } from "adaptsense/strategies.js";
import { alarms, qualityOf } from "adaptsense/trust.js";

const BATCHES = 200;

export function sensorPage(name, refresh) {
  const frame = sensorFrame(name, "Sensor", refresh);
  const [summary, trend, health] = [el("div.stack"), historyCard(name, refresh), healthCards(name)];
  const [board, perBatch, againstLab, failures] = [leaderboard(), batchErrors(), agreement(), failureList()];
  const byGrade = gradeErrors();
  const lots = lotsCard(name);
  const loadErrors = errorsOf(name, BATCHES);
  const scored = feed((found) => againstLab.show(...found));
  const charts = el("div.columns", perBatch.node, againstLab.node);
  const evidence = el(
    "div.stack",
    { hidden: true },
    trend.node,
    lots.node,
    byGrade.node,
    board.node,
    charts,
    failures.node,
    health.node,
  );
  return {
    node: el("div.stack", frame.node, summary, evidence),
    async poll() {
      const [{ sensor, output }, errors] = await Promise.all([frame.load(), loadErrors()]);
      fill(
        summary,
        verdict(sensor),
        el(
          "div.tiles",
          latestTile(sensor, output),
          errorTile(sensor, output),
          servingTile(sensor),
          dataTile(sensor),
        ),
      );
      evidence.hidden = !sensor.rows && !sensor.waiting;
      if (evidence.hidden) return;
      trend.show(sensor, output);
      lots.show(sensor, output);
      board.show(errors, output, sensor.serve, "serves");
      byGrade.show(errors, output, sensor.serve);
      failures.show(errors);
      health.show(sensor);
      const [strategy, lane] = [sensor.serve, errors.strategies[sensor.serve]];
      charts.hidden = !errors.rows || !lane;
      if (charts.hidden) return;
      perBatch.show(errors, output, strategy);
      scored([strategy, output.name], lane.through_batch, async () => {
        const found =
          output.numeric && (await get(`sensors/${name}/scored`, { strategy, output: output.name }));
        return [strategy, lane, found, output];
      });
    },
  };
}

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

export function errorTile({ served }, output) {
  const reference = served.last_value;
  const coverage = entry(served.coverage, output.name);
  const within = coverage === undefined ? "" : `, ${percent(coverage)} within the interval`;
  return tile(
    output.numeric ? "Served error (mean absolute)" : "Served error",
    errorText(served, output),
    reference.rows > 0 && `against ${errorText(reference, output)} for the last lab value`,
    served.rows ? count(served.rows, "lab result") + within : "No served prediction has a lab result yet",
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
    sensor.label_received ? `last lab result ${ago(sensor.label_received)}` : "no lab result yet",
    `${count(sensor.rows, "row")} stored`,
  );
}
