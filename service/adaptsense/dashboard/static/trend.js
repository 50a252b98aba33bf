// Predictions, their interval, lab results and limits over time, from buckets as GET /series gives them.
import { forecastTraces } from "adaptsense/forecast.js";
import { limitsFor, placeIn, precise, sortedStates, widthOf } from "adaptsense/format.js";
import { Chart, INK, MUTED, namedAxis, plain, timeAxis, valueAxis } from "adaptsense/plot.js";
import { colourOf } from "adaptsense/strategies.js";

const GAP = 12; // usual steps without a prediction, after which the line breaks
const LIMIT_LINE = { color: "#b3261e", width: 1, dash: "dash" };
const GRADE_SHADES = ["#d5e4ef", "#ebeff3"];
const LAB_MARKER = { color: "#fff", size: 5.5, line: { color: INK, width: 1.2 } };

/**
 * `span` is the x range in milliseconds or row numbers; without it the chart fits its data.
 * `more` are further props of the chart.
 */
export function trendChart(about, shown, more) {
  const { sensor, output, strategy, predictions, labels, grades, span, selecting, coming } = shown;
  const place = placeIn(sensor);
  const placed = (buckets) => ({ ...buckets, time: buckets.time ?? [], x: (buckets.time ?? []).map(place) });
  const build = output.numeric ? numberTrend : stateTrend;
  const { traces, layout } = build(placed(predictions), placed(labels), output, colourOf(strategy), place);
  if (coming) traces.push(...forecastTraces(coming, sensor, output, colourOf(strategy), place));
  const made = campaigns(grades, place);
  if (output.numeric && made.length && output.gradeLimits.size) traces.push(gradeLimits(made, output));
  else if (output.limits) Object.assign(layout, fixedLimits(output));
  if (made.length) {
    traces.push(gradeStrip(made, sensor));
    layout.yaxis.domain = [0, 0.87];
    layout.yaxis2 = { domain: [0.89, 1], range: [-0.5, 0.5], visible: false, fixedrange: true };
    layout.uniformtext = { mode: "hide", minsize: 9 };
  }
  const excluded = (sensor.exclude ?? []).filter(({ tags }) => !tags || tags.includes(output.name));
  const shades = (span ? excluded : []).map(({ from, to }) => ({
    type: "rect",
    yref: "paper",
    y0: 0,
    y1: 1,
    x0: place(from ?? span[0]),
    x1: place(to ?? span[1]),
    fillcolor: "#5d6b7a22",
    line: { width: 0 },
    layer: "below",
  }));
  const whole = {
    ...layout,
    shapes: [...(layout.shapes ?? []), ...shades],
    showlegend: true,
    dragmode: selecting ? "select" : "zoom",
    selectdirection: "h",
    xaxis: timeAxis(sensor, { range: span?.map(place) }),
  };
  return Chart({ height: 330, about, traces, layout: whole, ...more });
}

function numberTrend(predictions, labels, output, colour, place) {
  const runs = unbrokenRuns(predictions.time);
  const hovertemplate = `%{x}<br>%{y:.8~g} ${plain(output.unit ?? "")}`;
  const line = joined(runs.map((run) => extremes(predictions, run)));
  const band = joined(runs.map((run) => outline(predictions, run)));
  const results = samples(labels);
  const dots = {
    x: results.map(([time]) => place(time)),
    y: results.map(([, y]) => y),
    customdata: results.map(([time]) => time),
  };
  const crowded = dots.x.length > 500;
  const traces = [
    { ...band, name: "Interval", mode: "none", fill: "toself", fillcolor: `${colour}2e`, hoverinfo: "skip" },
    {
      ...dots,
      name: "Lab result",
      mode: "markers",
      hovertemplate,
      marker: crowded ? { color: INK, size: 3.5 } : LAB_MARKER,
    },
    {
      ...line,
      name: "Prediction",
      // A prediction that stands alone makes no line.
      mode: runs.some((run) => run.length === 1) ? "lines+markers" : "lines",
      marker: { size: 3 },
      line: { color: colour, width: 1.5, simplify: false },
      hovertemplate,
      legendrank: 1,
    },
  ];
  return {
    traces: traces.filter((trace) => trace.x.length),
    layout: { yaxis: valueAxis(output.title, output, { fixedrange: true }) },
  };
}

function fixedLimits({ limits, log }) {
  const drawn = limits
    .map((limit, high) => ({ limit, high }))
    .filter(({ limit }) => limit !== null && (!log || limit > 0));
  const shapes = drawn.map(({ limit }) => ({
    type: "line",
    xref: "paper",
    x0: 0,
    x1: 1,
    y0: limit,
    y1: limit,
    line: LIMIT_LINE,
  }));
  const annotations = drawn.map(({ limit, high }) => ({
    text: `${high ? "High" : "Low"} ${precise(limit, widthOf(limits))}`,
    xref: "paper",
    x: 1,
    xanchor: "left",
    y: log ? Math.log10(limit) : limit,
    yanchor: high ? "bottom" : "top",
    align: "left",
    showarrow: false,
    font: { size: 11, color: MUTED },
  }));
  return { shapes, annotations, margin: { l: 8, r: 76, t: 12, b: 8 } };
}

/** Each run of one grade, with its ends as the chart places them. */
const campaigns = (grades, place) =>
  (grades?.time ?? []).map((time, at) => ({
    grade: grades.grade[at],
    ends: [time, grades.time[at + 1] ?? grades.to].map(place),
  }));

function gradeLimits(made, output) {
  const lines = made.flatMap(({ grade, ends }) =>
    limitsFor(output, grade).map((limit) => (limit === null ? [] : ends.map((x) => [x, limit]))),
  );
  return { ...joined(lines), name: "Limits", mode: "lines", line: LIMIT_LINE, hovertemplate: "%{y:.8~g}" };
}

/** A bar above the chart, which names each grade where there is room, and all of them under the mouse. */
function gradeStrip(made, sensor) {
  const named = made.filter(({ grade }) => grade !== null);
  const measure = (x) => (sensor.timed ? Date.parse(`${x.replace(" ", "T")}Z`) : x);
  return {
    type: "bar",
    orientation: "h",
    yaxis: "y2",
    name: "Grade",
    showlegend: false,
    base: named.map(({ ends }) => ends[0]),
    x: named.map(({ ends }) => measure(ends[1]) - measure(ends[0])),
    y: named.map(() => 0),
    width: 1,
    text: named.map(({ grade }) => plain(grade)),
    textposition: "inside",
    textangle: 0,
    insidetextanchor: "middle",
    textfont: { color: INK, size: 11 },
    hovertemplate: "%{text}",
    marker: { color: named.map((_, at) => GRADE_SHADES[at % 2]) },
  };
}

/** Lab results stand just above their state's line and predictions just below, so that neither hides the other. */
function stateTrend(predictions, labels, output, colour) {
  const states = sortedStates([...(predictions.state ?? []), ...(labels.state ?? [])]);
  const trace = (name, buckets, shift, color) => ({
    name,
    mode: "markers",
    x: buckets.x,
    y: (buckets.state ?? []).map((state) => states.indexOf(state) + shift),
    text: (buckets.state ?? []).map(plain),
    hovertemplate: "%{x}<br>%{text}",
    marker: { symbol: "line-ns", size: 11, line: { color, width: 2 } },
  });
  return {
    traces: [trace("Prediction", predictions, -0.12, colour), trace("Lab result", labels, 0.12, INK)],
    layout: { yaxis: namedAxis(output.title, states) },
  };
}

/** The buckets' indexes, split where the plant sent nothing for a while. */
function unbrokenRuns(times) {
  const steps = times.slice(1).map((time, index) => new Date(time) - new Date(times[index]));
  const usual = [...steps].sort((a, b) => a - b)[steps.length >> 1];
  const runs = [];
  times.forEach((_, index) =>
    index && steps[index - 1] <= GAP * usual ? runs.at(-1).push(index) : runs.push([index]),
  );
  return runs;
}

/** The lowest and the highest result of every bucket, each at its own sample's time. */
const samples = ({ time, min, max, min_time = time, max_time = time }) =>
  time.flatMap((_, at) => [
    [min_time[at], min[at]],
    ...(min[at] === max[at] ? [] : [[max_time[at], max[at]]]),
  ]);

/** Both extremes of every bucket, which is what keeps a single spike visible. */
export const extremes = ({ x, min, max }, run) =>
  run.flatMap((at) => (min[at] === max[at] ? [min[at]] : [min[at], max[at]]).map((y) => [x[at], y]));

function outline({ x, low, high }, run) {
  const known = run.filter((at) => low?.[at] != null);
  return [...known.map((at) => [x[at], high[at]]), ...known.reverse().map((at) => [x[at], low[at]])];
}

/** Lists of points as one trace's coordinates, with a break between them. */
function joined(parts) {
  const points = parts
    .filter((part) => part.length)
    .flatMap((part, index) => (index ? [[null, null], ...part] : part));
  return { x: points.map(([x]) => x), y: points.map(([, y]) => y) };
}
