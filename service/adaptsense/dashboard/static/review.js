// The review of a live sensor, below its verdict.
import { card, el, notice, table } from "adaptsense/dom.js";
import { agreement, batchErrors, failureList, gradeErrors, leaderboard } from "adaptsense/evidence.js";
import { entry, moment, outputsOf } from "adaptsense/format.js";
import { tagTable } from "adaptsense/health.js";
import { chart } from "adaptsense/plot.js";
import { equationCard, responseCard } from "adaptsense/responses.js";
import { revisionTable } from "adaptsense/revisions.js";
import { errorTile, latestTile, servingTile } from "adaptsense/sensor.js";
import { drawTrend } from "adaptsense/trend.js";
import { worthCard } from "adaptsense/worth.js";

const JUDGEMENTS =
  "limits grade grade_limits scale plausible lot running critical signs analysers sample_window ramp exclude rescale aliases formulas missing ignore".split(" ");
const { made, sensor, errors, series, scored, health, revisions, responses, equations, worth } = JSON.parse(
  document.getElementById("data").textContent,
);
const { grades } = series;
const add = (...nodes) => document.querySelector("main").append(...nodes.flat().filter(Boolean));

add(
  el("p.hint", `As of ${moment(made, sensor.zone)}, at revision ${sensor.revision}.`),
  sensor.verdict.findings.slice(1).map(({ level, title, text }) => notice(level, title, text)),
);
for (const output of outputsOf(sensor)) {
  const [trend, board, perBatch, againstLab] = [chart(330), leaderboard(), batchErrors(), agreement()];
  const [steps, equation, lane] = [responseCard(), equationCard(), errors.strategies[sensor.serve]];
  const [byGrade, margins] = [gradeErrors(), worthCard()];
  add(
    el("h1", output.title),
    margins.node,
    el("div.tiles", latestTile(sensor, output), errorTile(sensor, output), servingTile(sensor)),
    card("Trend", "What clients were served, and what the lab found.", trend.node),
    byGrade.node,
    steps.node,
    equation.node,
    board.node,
    errors.rows > 0 && el("div.columns", perBatch.node, againstLab.node),
  );
  const { predictions = {}, labels = {} } = entry(series.outputs, output.name) ?? {};
  drawTrend(trend, output.name, { sensor, output, strategy: sensor.serve, predictions, labels, grades });
  margins.show(output, entry(worth, output.name));
  byGrade.show(errors, output, sensor.serve);
  steps.show(output.name, sensor, output, entry(responses, output.name));
  equation.show(sensor, output, entry(equations, output.name));
  board.show(errors, output, sensor.serve, "serves");
  perBatch.show(errors, output, sensor.serve);
  if (errors.rows) againstLab.show(sensor.serve, lane, entry(scored, output.name), output);
}
const failures = failureList();
const given = JUDGEMENTS.filter(
  (name) => sensor[name] && !["{}", "[]"].includes(JSON.stringify(sensor[name])),
);
add(
  failures.node,
  card("Tag health", null, tagTable(health)),
  given.length > 0 &&
    card(
      "Settings",
      null,
      table(
        ["Setting", "Value"],
        given.map((name) => [name, el("code", JSON.stringify(sensor[name]))]),
      ),
    ),
  card("Revisions", null, revisionTable(revisions, sensor)),
);
failures.show(errors);
