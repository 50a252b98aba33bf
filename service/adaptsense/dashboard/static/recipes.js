// What is inside a lane's versions. The models page and the report both show these; each is nothing where it does not apply.
import { card, el, empty, heading, small, table } from "adaptsense/dom.js";
import { NONE, count, number, percent } from "adaptsense/format.js";
import { Chart, INK, SHADES, axis, namedAxis, plain } from "adaptsense/plot.js";
import { colourOf } from "adaptsense/strategies.js";

const MECHANISMS = {
  AM0: "no change",
  AM1: "update experts",
  AM2: "update and forget",
  AM3: "renew descriptors",
  AM4: "add an expert",
  retrain: "start anew",
};

export function summaryOf(recipe) {
  if (recipe.summary) return recipe.summary;
  if ("value" in recipe) return `repeats ${number(recipe.value)}`;
  if (!("experts" in recipe)) return "no model for this target";
  const experts = count(recipe.experts, "expert");
  return recipe.mechanism ? `${recipe.mechanism}, ${MECHANISMS[recipe.mechanism]}; ${experts}` : experts;
}

const setting = ([name, value]) =>
  `${name} = ${typeof value === "number" ? number(value) : JSON.stringify(value)}`;

function whyNoNet(version, recipe) {
  if ("value" in recipe) return `Version ${version} only repeats a lab result, so it has no pipeline.`;
  if ("experts" in recipe) return `Version ${version} is a pool of local experts, and not a pipeline.`;
  return recipe.candidates
    ? `Version ${version} was made before auto drew its blend.`
    : `Version ${version} has no model for this target.`;
}

/** The net is an image, in which no script runs and nothing loads. `tools` are the caller's buttons. */
export function petriNet({ version, recipe }, svg, ...tools) {
  const framed = (head, ...body) => el("section.card", { "aria-label": "Pipeline" }, head, body);
  if (!version) return null;
  if (!svg) return framed(heading("Pipeline"), empty(whyNoNet(version, recipe)));
  const image = el("img", {
    src: `data:image/svg+xml,${encodeURIComponent(svg)}`,
    alt: summaryOf(recipe),
  });
  const steps = recipe.net.transitions.filter(({ slot }) => slot !== "split");
  const rows = steps.map(({ method, hyperparameters }) => [
    method,
    Object.entries(hyperparameters).map(setting).join(", ") || NONE,
  ]);
  return framed(
    heading("Pipeline", `Version ${version}, as a Petri net: circles hold data, and boxes change it.`, tools),
    el("div.scroll.net", image),
    el("details", el("summary", "Hyperparameters"), table(["Step", "Values"], rows)),
    recipe.searched && el("p", `The searched pipeline is ${recipe.searched.summary ?? recipe.command}.`),
    recipe.command && el("details", el("summary", "WEKA command line"), el("pre", recipe.command)),
  );
}

/** `auto`'s candidates, and the tags that they rest on. */
export function blend({ version, recipe }) {
  if (!recipe.candidates) return null;
  const bar = (share) => [el("meter", { value: share }), el("span.gain", percent(share))];
  const candidates = recipe.candidates.map(({ name, weight }) => [name, el("span.nowrap", bar(weight))]);
  const rows = recipe.tags.map(({ tag, lag, importance }) => [
    tag,
    count(lag, "row"),
    el("span.nowrap", bar(importance)),
  ]);
  const none = empty(`No single tag moves version ${version}'s prediction by much, compared with its error.`);
  return el(
    "div.columns.even",
    card(
      "Weights",
      "Each candidate's share of the prediction. Weights follow the errors on past batches.",
      table(["Candidate", "#Weight"], candidates),
    ),
    card(
      "Tags that matter",
      "Each tag's share of how far tags move the prediction, and its dead time.",
      rows.length ? table(["Tag", "#Lag", "#Importance"], rows) : none,
    ),
  );
}

/** The versions between two adaptations only update the bias, and share their `progress.fitted`. */
function nextAdapted(versions, at) {
  const fitted = versions[at].recipe.progress?.fitted;
  return versions.slice(at + 1).find(({ recipe }) => !recipe.progress || recipe.progress.fitted !== fitted);
}

/** `versions` go oldest first. A version's `kept` judges the choice that was made one adaptation earlier. */
export function mechanisms(strategy, versions) {
  const hint =
    "What SABLE deployed after each batch and, with retrospective correction, what the next batch showed to be best.";
  return (
    versions.some(({ recipe }) => "mechanism" in recipe) &&
    card("Mechanisms", hint, mechanismChart(strategy, versions))
  );
}

function mechanismChart(strategy, versions) {
  const points = (pick) =>
    versions.map((version, at) => [version.batch, pick(at)]).filter(([, name]) => name);
  const deployed = points((at) => versions[at].recipe.mechanism);
  if (!deployed.length)
    return empty("SABLE has not adapted yet. It does so once enough new labels have gathered.");
  const names = Object.keys(MECHANISMS).filter(
    (name) => (name === "retrain") === (deployed[0][1] === "retrain"),
  );
  const trace = (name, found, marker) => ({
    name,
    mode: "markers",
    x: found.map(([batch]) => batch),
    y: found.map(([, mechanism]) => names.indexOf(mechanism)),
    hovertemplate: "Batch %{x}",
    marker,
  });
  const traces = [
    trace("Deployed", deployed, { color: colourOf(strategy), size: 9 }),
    trace(
      "Kept in retrospect",
      points((at) => nextAdapted(versions, at)?.recipe.kept),
      { color: INK, size: 15, symbol: "circle-open" },
    ),
  ];
  const layout = {
    showlegend: true,
    xaxis: axis("Batch", { tickformat: "d", dtick: deployed.length < 9 ? 1 : undefined }),
    yaxis: namedAxis(
      "",
      names.map((name) => `${name}: ${MECHANISMS[name]}`),
    ),
  };
  return Chart({ height: 280, about: strategy, traces, layout });
}

export function similarityMatrix(strategy, similarity) {
  const hint = "How alike the pipelines of two versions are, from 0 (pale) to 1 (dark).";
  return similarity.versions.length > 0 && card("Similarity", hint, similarityChart(strategy, similarity));
}

function similarityChart(strategy, { versions, matrix }) {
  if (versions.length < 2) return empty("There is only one version so far.");
  const trace = {
    type: "heatmap",
    x: versions,
    y: versions,
    z: matrix,
    zmin: 0,
    zmax: 1,
    colorscale: SHADES,
    showscale: false,
    texttemplate: versions.length <= 10 ? "%{z:.1f}" : "",
    xgap: 1,
    ygap: 1,
    hovertemplate: "Versions %{x} and %{y}: %{z:.2f}<extra></extra>",
  };
  const side = (more) =>
    axis("Version", {
      type: "category",
      showgrid: false,
      fixedrange: true,
      nticks: 12,
      constrain: "domain",
      showline: false,
      ...more,
    });
  const layout = { xaxis: side(), yaxis: side({ autorange: "reversed", scaleanchor: "x" }) };
  return Chart({ height: 340, about: strategy, traces: [trace], layout });
}

/** `trials` go oldest first, over all the searches of a lane's history. */
export function searchProgress(strategy, trials) {
  const hint =
    "Validation scores only choose between pipelines. They are optimistic, and not the error to expect.";
  return trials.length > 0 && card("Search progress", hint, trialChart(strategy, trials));
}

function trialChart(strategy, trials) {
  const scored = trials
    .map((trial, index) => ({ ...trial, x: index + 1 }))
    .filter((trial) => trial.error !== null);
  if (!scored.length) return empty("No trial has a score yet.");
  const complete = scored.filter((trial) => trial.status === "complete");
  const dots = (name, found, marker) => ({
    name,
    mode: "markers",
    x: found.map((trial) => trial.x),
    y: found.map((trial) => trial.error),
    text: found.map(
      (trial) => `${plain(trial.detail.summary)}<br>${searchName(trial)}, ${plain(trial.status)}`,
    ),
    hovertemplate: "%{text}<br>%{y:.4~g}<extra></extra>",
    marker,
  });
  const traces = [
    dots(
      "Stopped early",
      scored.filter((trial) => trial.status !== "complete"),
      { color: "#b8c2cc", size: 5 },
    ),
    dots("Complete", complete, { color: colourOf(strategy), size: 6 }),
    {
      ...bestSoFar(complete),
      name: "Best of its search",
      mode: "lines",
      line: { color: INK, width: 1.3, shape: "hv" },
      hoverinfo: "skip",
    },
  ];
  // A pipeline that diverges would flatten all the others.
  const errors = scored.map((trial) => trial.error).sort((a, b) => a - b);
  const top = errors.findLast((error) => error <= 5 * errors[errors.length >> 1]) || errors.at(-1) || 1;
  const starts = trials.flatMap((trial, index) =>
    index && trial.batch !== trials[index - 1].batch ? [index + 0.5] : [],
  );
  const line = { color: "#d5dce3", width: 1 };
  const layout = {
    showlegend: true,
    xaxis: axis("Trial (a vertical line starts a new search)", {
      showgrid: false,
      tickformat: "d",
      dtick: trials.length < 12 ? 1 : undefined,
    }),
    yaxis: axis("Validation score", { range: [Math.min(0, errors[0]), 1.08 * top] }),
    shapes: starts.map((x) => ({
      type: "line",
      layer: "below",
      yref: "paper",
      x0: x,
      x1: x,
      y0: 0,
      y1: 1,
      line,
    })),
  };
  const above = errors.filter((error) => error > top).length;
  return [
    Chart({ height: 340, about: strategy, traces, layout }),
    above > 0 && small(`${count(above, "trial")} scored above the chart.`),
  ];
}

const searchName = (trial) => (trial.batch ? `batch ${trial.batch}` : "initial search");

/** Scores of different searches are on different data, so the line starts anew with each. */
function bestSoFar(trials) {
  const [x, y] = [[], []];
  trials.forEach((trial, index) => {
    if (index && trial.batch !== trials[index - 1].batch) [x, y].forEach((list) => list.push(null));
    x.push(trial.x);
    y.push(Math.min(y.at(-1) ?? Infinity, trial.error));
  });
  return { x, y };
}
