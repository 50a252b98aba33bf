// The review of a live sensor, below the first finding of its verdict.
import { card, el, mount, notice, table } from "adaptsense/dom.js";
import { Agreement, BatchErrors, failureList, gradeErrors, leaderboard } from "adaptsense/evidence.js";
import { entry, moment, outputsOf, resultsOf } from "adaptsense/format.js";
import { tagTable } from "adaptsense/health.js";
import { equationCard, responseCard } from "adaptsense/responses.js";
import { revisionTable } from "adaptsense/revisions.js";
import { errorTile, latestTile, servingTile } from "adaptsense/sensor.js";
import { trendChart } from "adaptsense/trend.js";
import { worthCard } from "adaptsense/worth.js";

const JUDGEMENTS =
  "limits grade grade_limits scale plausible lot running critical signs analysers sample_window ramp exclude rescale aliases formulas missing ignore".split(
    " ",
  );
const { made, sensor, errors, series, scored, health, revisions, responses, equations, worth } = JSON.parse(
  document.getElementById("data").textContent,
);
const strategy = sensor.serve;

function targetPart(output) {
  const { predictions = {}, labels = {} } = entry(series.outputs, output.name) ?? {};
  const subject = { sensor, output, strategy, version: sensor.version };
  const lane = errors.strategies[strategy];
  return el(
    "section.stack",
    { "aria-label": output.title },
    el("h1", output.title),
    worthCard(output, entry(worth, output.name)),
    el("div.tiles", latestTile(sensor, output), errorTile(errors.served, output), servingTile(sensor)),
    card(
      "Trend",
      "What clients were served, and what the lab found.",
      trendChart(output.name, { sensor, output, strategy, predictions, labels, grades: series.grades }),
    ),
    gradeErrors(errors, output, strategy),
    responseCard(subject, entry(responses, output.name)),
    sensor.ready && equationCard(subject, entry(equations, output.name)),
    leaderboard(errors, output, strategy, "serves"),
    resultsOf(lane, output) > 0 &&
      el(
        "div.columns",
        BatchErrors({ errors, output, marked: strategy }),
        Agreement({ strategy, lane, scored: entry(scored, output.name) ?? {}, output }),
      ),
  );
}

function settingsCard() {
  const rows = JUDGEMENTS.filter((name) => sensor[name])
    .map((name) => [name, JSON.stringify(sensor[name])])
    .filter(([, text]) => !["{}", "[]"].includes(text))
    .map(([name, text]) => [name, el("code", text)]);
  return rows.length > 0 && card("Settings", null, table(["Setting", "Value"], rows));
}

mount(document.getElementById("body"), () => [
  // Green is for a sensor of which nothing graver holds.
  sensor.verdict.findings
    .slice(1)
    .map(({ level, title, text }) => notice(level === "good" ? "neutral" : level, title, text)),
  el("p.hint", `As of ${moment(made, sensor.zone)}, at revision ${sensor.revision}.`),
  outputsOf(sensor).map(targetPart),
  failureList(errors),
  card("Tag health", null, tagTable(health)),
  settingsCard(),
  card("Revisions", null, revisionTable(revisions, sensor)),
]);
