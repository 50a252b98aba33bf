// The backtest report, below its recommendation.
import { card, el, mount, pairs, reactive, select, tile } from "adaptsense/dom.js";
import {
  Agreement,
  BatchErrors,
  believedText,
  failureList,
  gradeErrors,
  leaderboard,
} from "adaptsense/evidence.js";
import { count, duration, errorText, outputsOf, resultsOf } from "adaptsense/format.js";
import { blend, mechanisms, petriNet, searchProgress, similarityMatrix } from "adaptsense/recipes.js";
import { LAST_VALUE, meaningOf } from "adaptsense/strategies.js";
import { trendChart } from "adaptsense/trend.js";
import { worthCard } from "adaptsense/worth.js";

const { sensor, errors, grades, outputs: results } = JSON.parse(document.getElementById("data").textContent);
const [outputs, strategies] = [outputsOf(sensor), Object.keys(errors.strategies)];
const chosen = reactive({ target: outputs[0].name, strategy: null });

function report() {
  const output = outputs.find((each) => each.name === chosen.target);
  const { best, labels, lanes, worth } = results[output.name];
  const strategy = chosen.strategy ?? best ?? strategies[0];
  const lane = lanes[strategy];
  const latest = lane.versions.at(-1) ?? { recipe: {} };
  const targets = outputs.map((each) => [each.name, each.title]);
  const shown = { sensor, output, strategy, predictions: lane.predictions, labels, grades };
  return [
    el(
      "div.toolbar",
      outputs.length > 1 &&
        el(
          "label",
          "Target",
          select("Target", targets, output.name, (name) => (chosen.target = name)),
        ),
    ),
    worthCard(output, worth),
    tiles(output, strategy, lane.believed),
    leaderboard(errors, output, best, "lowest error"),
    failureList(errors),
    el(
      "div.toolbar",
      el(
        "label",
        "Look at",
        select("Strategy", pairs(strategies), strategy, (name) => (chosen.strategy = name)),
      ),
      el("span.hint", meaningOf(strategy)),
    ),
    card(
      "Held-out rows",
      "Predictions for the rows that have a lab result. Drag to zoom, and double-click to return.",
      trendChart(`${output.name} ${strategy}`, shown),
    ),
    gradeErrors(errors, output, strategy),
    el(
      "div.columns",
      BatchErrors({ errors, output, marked: strategy }),
      Agreement({ strategy, lane: errors.strategies[strategy], scored: lane.scored, output }),
    ),
    blend(latest),
    petriNet(latest, lane.net),
    mechanisms(strategy, lane.versions),
    el("div.columns", searchProgress(strategy, lane.trials), similarityMatrix(strategy, lane.similarity)),
  ];
}

function tiles(output, strategy, believed) {
  const [own, reference] = [errors.strategies[strategy], errors.strategies[LAST_VALUE]];
  const scored = resultsOf(own, output);
  const [delay, stated] = [sensor.label_delay, sensor.reported ? "As reported" : "None"];
  return el(
    "div.tiles",
    tile(
      `Error of ${strategy}`,
      errorText(own, output),
      scored > 0 &&
        resultsOf(reference, output) === scored &&
        `against ${errorText(reference, output)} for the last lab value`,
      believedText(believed, output),
    ),
    tile(
      "History",
      count(sensor.history, "row"),
      `of ${count(sensor.rows, "row")} and ${count(sensor.tags, "tag")}`,
    ),
    tile(
      "Scored",
      count(scored, "lab result"),
      `in ${count(sensor.batches, "batch", "batches")}, each predicted before it was learnt`,
    ),
    tile(
      "Label delay",
      delay?.seconds ? duration(delay.seconds) : delay ? count(delay.rows, "row") : stated,
      !delay &&
        !sensor.reported &&
        "If lab results take time to come, these errors are too low: set the label delay.",
    ),
  );
}

mount(document.getElementById("body"), report);
