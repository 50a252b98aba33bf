// The backtest report, below its recommendation.
import { card, el, fill, pairs, select, tile } from "adaptsense/dom.js";
import { agreement, batchErrors, failureList, gradeErrors, leaderboard } from "adaptsense/evidence.js";
import { count, duration, outputsOf } from "adaptsense/format.js";
import { chart } from "adaptsense/plot.js";
import { blend, mechanisms, petriNet, searchProgress, similarityMatrix } from "adaptsense/recipes.js";
import { meaningOf } from "adaptsense/strategies.js";
import { drawTrend } from "adaptsense/trend.js";
import { worthCard } from "adaptsense/worth.js";

function showReport({ sensor, errors, grades, outputs: results }) {
  const outputs = outputsOf(sensor);
  const strategies = Object.keys(errors.strategies);
  let [output, strategy] = [outputs[0], results[outputs[0].name].best ?? strategies[0]];
  const [board, perBatch, againstLab, failures] = [leaderboard(), batchErrors(), agreement(), failureList()];
  const [net, weights, adaptations, search, similarity] = [
    petriNet(),
    blend(),
    mechanisms(),
    searchProgress(),
    similarityMatrix(),
  ];
  const [trend, meaning, byGrade, margins] = [chart(340), el("span.hint"), gradeErrors(), worthCard()];

  function show() {
    const { best, labels, lanes, worth } = results[output.name];
    const lane = lanes[strategy];
    const latest = lane.versions.at(-1) ?? { recipe: {} };
    fill(meaning, meaningOf(strategy));
    margins.show(output, worth);
    board.show(errors, output, best, "lowest error");
    perBatch.show(errors, output, strategy);
    failures.show(errors);
    drawTrend(trend, `${output.name} ${strategy}`, {
      sensor,
      output,
      strategy,
      predictions: lane.predictions,
      labels,
      grades,
    });
    byGrade.show(errors, output, strategy);
    againstLab.show(strategy, errors.strategies[strategy], lane.scored, output);
    weights.show(latest);
    net.show(latest, lane.net);
    adaptations.show(strategy, lane.versions);
    search.show(strategy, lane.trials);
    similarity.show(strategy, lane.similarity);
  }

  const chooseOutput = (name) => ((output = outputs.find((each) => each.name === name)), show());
  const chooseStrategy = (name) => ((strategy = name), show());
  const [delay, stated] = [sensor.label_delay, sensor.reported ? "As reported" : "None"];
  document.querySelector("main").append(
    el(
      "div.toolbar",
      outputs.length > 1 &&
        el(
          "label",
          "Target",
          select(
            "Target",
            outputs.map((each) => [each.name, each.title]),
            output.name,
            chooseOutput,
          ),
        ),
    ),
    margins.node,
    el(
      "div.tiles",
      tile(
        "History",
        count(sensor.history, "row"),
        `of ${count(sensor.rows, "row")} and ${count(sensor.tags, "tag")}`,
      ),
      tile(
        "Scored",
        count(errors.rows, "label"),
        `in ${count(sensor.batches, "batch", "batches")}, each predicted before it was learnt`,
      ),
      tile(
        "Label delay",
        delay?.seconds ? duration(delay.seconds) : delay ? count(delay.rows, "row") : stated,
        !delay &&
          !sensor.reported &&
          "If lab results take time to come, these errors are too low: set the label delay.",
      ),
    ),
    board.node,
    failures.node,
    el(
      "div.toolbar",
      el("label", "Look at", select("Strategy", pairs(strategies), strategy, chooseStrategy)),
      meaning,
    ),
    card(
      "Held-out rows",
      "Predictions for the rows that have a lab result. Drag to zoom, and double-click to return.",
      trend.node,
    ),
    byGrade.node,
    el("div.columns", perBatch.node, againstLab.node),
    weights.node,
    net.node,
    adaptations.node,
    el("div.columns", search.node, similarity.node),
  );
  show();
}

showReport(JSON.parse(document.getElementById("data").textContent));
