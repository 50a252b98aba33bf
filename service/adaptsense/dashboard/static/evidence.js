// How the strategies did, from the errors document. The sensor page and the report both show these.
import { badge, card, choices, component, el, empty, heading, ref, small, table } from "adaptsense/dom.js";
import {
  NONE,
  count,
  entry,
  errorOf,
  errorText,
  limitsFor,
  number,
  percent,
  range,
  relativeError,
  resultsOf,
  sortedStates,
  titled,
  wrongShare,
} from "adaptsense/format.js";
import { Chart, MUTED, SHADES, axis, namedAxis, plain, valueAxis } from "adaptsense/plot.js";
import { LAST_VALUE, SIGNIFICANCE, colourOf, dashOf, strategyName } from "adaptsense/strategies.js";

const SMOOTHED_BATCHES = 10;
const LISTED_FAILURES = 50;
const NOT_SCORED = "Nothing is scored yet. This fills in when the first batch of lab results arrives.";

/** Why an error is high, and what it is without the results that are not believed. Nothing if all are. */
export function believedText(believed, output) {
  if (!believed) return null;
  const { left_out: leftOut, mae, last_value_mae: reference } = believed;
  const size = (error) => `${number(error, 3)} ${output.unit ?? ""}`.trim();
  return el(
    "span",
    badge("caution", `includes ${count(leftOut, "result")} held or set aside`),
    mae !== null && ` Without ${leftOut === 1 ? "it" : "them"}: ${size(mae)}`,
    mae !== null && reference !== null && `, against ${size(reference)}`,
  );
}

/** `marked` is the strategy to point out, and `mark` the word for why. */
export function leaderboard(errors, output, marked, mark) {
  const hint =
    "Every strategy predicted each batch before learning from it. A gain is the share of the reference's error " +
    "avoided; rank 1 is best in every batch. Own model is the latest version's weight on models that read " +
    "tags; the rest is on past lab values alone. Results that are held or set aside count too.";
  const lanes = Object.entries(errors.strategies);
  if (!lanes.some(([, lane]) => resultsOf(lane, output))) return card("Leaderboard", hint, empty(NOT_SCORED));
  // Each target is judged by itself, and only last-value is compared with by target.
  const several = lanes.some(([, lane]) => Object.keys(lane.mae ?? {}).length > 1);
  const references = [LAST_VALUE, ...(several ? [] : ["baseline"])].filter(
    (name) => name in errors.strategies,
  );
  const against = (lane, reference) =>
    several
      ? (entry(lane.by_target, output.name) ?? {})
      : { gain: lane.gain[reference], p_value: lane.p_value[reference] };
  const figures = figureColumns(output).filter(([, text]) => lanes.some(([, lane]) => text(lane) !== NONE));
  const loss = (lane) => errorOf(lane, output) ?? Number.MAX_VALUE;
  const unranked = (lane) => 2 * lane.bound + (lane.rank === null);
  lanes.sort(([, a], [, b]) => unranked(a) - unranked(b) || loss(a) - loss(b));
  const rows = lanes.map(([name, lane]) => ({
    marked: name === marked,
    cells: [
      [
        strategyName(name),
        name === marked && el("span.flag", mark),
        lane.bound && small("it sees the next batch"),
        sameAs(name, lane),
      ],
      ...figures.map(([, text]) => text(lane)),
      ...references.map((reference) =>
        name === reference ? el("span.gain", NONE) : gainCell(against(lane, reference)),
      ),
      lane.rank?.toFixed(1) ?? NONE,
      resultsOf(lane, output).toLocaleString("en"),
    ],
  }));
  const gains = references.map((name) => `Gain over ${name}`);
  return card(
    "Leaderboard",
    hint,
    table(
      [
        "Strategy",
        ...figures.map(([title]) => `#${title}`),
        ...gains,
        several ? "#Mean rank, all targets" : "#Mean rank",
        "#Results",
      ],
      rows,
    ),
  );
}

function figureColumns(output) {
  const figure = (field) => (lane) => number(entry(lane[field], output.name), 3);
  return [
    [titled("Mean abs. error", output.unit), figure("mae")],
    ["Relative error", (lane) => (output.log ? percent(relativeError(lane, output), 1) : NONE)],
    ["Bias", figure("bias")],
    ["R²", (lane) => entry(lane.r2, output.name)?.toFixed(2) ?? NONE],
    ["Wrong states", (lane) => percent(wrongShare(lane, output), 1)],
    ["Own model", (lane) => percent(entry(lane.own_weight, output.name))],
  ];
}

/** Where a lane is no different from last-value, that is all there is to say. */
function sameAs(name, { same_as: others }) {
  if (name === LAST_VALUE || !others.length) return null;
  return small(`same errors as ${others.includes(LAST_VALUE) ? LAST_VALUE : others.join(", ")}`);
}

function gainCell({ gain, p_value: p }) {
  if (gain == null) return el("span.gain", NONE);
  const text = el("span.gain", `${gain > 0 ? "+" : gain < 0 ? "−" : ""}${percent(Math.abs(gain))}`);
  if (p == null) return [text, el("span.hint", gain ? "too few batches" : "the same")];
  const verdict =
    p >= SIGNIFICANCE
      ? el("span.hint", "could be chance")
      : gain > 0
        ? badge("good", "better")
        : badge("caution", "worse");
  return el("span.nowrap", { title: p < 0.001 ? "p < 0.001" : `p = ${number(p, 2)}` }, text, verdict);
}

/** What clients were served or, where none of that is scored, the strategy's own errors. Nothing without grades. */
export function gradeErrors(errors, output, strategy) {
  const served = Object.entries(errors.served?.by_grade ?? {}).filter(([, own]) => resultsOf(own, output));
  const byGrade = (lane) => errors.strategies[lane]?.by_grade ?? {};
  const grades = (served.length ? served : Object.entries(byGrade(strategy)))
    .filter(([, own]) => errorOf(own, output) !== null)
    .sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
  if (!grades.length) return null;
  const whose = served.length ? "What clients were served" : `What ${strategy} predicted`;
  const rows = grades.map(([grade, own]) => {
    const [last, limits] = [own.last_value ?? entry(byGrade(LAST_VALUE), grade), limitsFor(output, grade)];
    return [
      grade,
      limits.some((end) => end !== null) ? range(limits) : NONE,
      resultsOf(own, output).toLocaleString("en"),
      errorText(own, output),
      errorText(resultsOf(last, output) === resultsOf(own, output) ? last : null, output),
      percent(entry(own.coverage, output.name)),
      percent(wrongShare(own, output), 1),
    ];
  });
  const figures = ["#Results", "#Error", "#Last lab value", "#Within the interval", "#Wrong states"];
  return card(
    "Errors by grade",
    `${whose}, beside the last lab value over the same results.`,
    el("div.limited", table(["Grade", "Limits", ...figures], rows)),
  );
}

export const BatchErrors = component(["errors", "output", "marked"], (props) => {
  const smooth = ref(false);
  const options = [
    [false, "Each batch"],
    [true, `Mean of ${SMOOTHED_BATCHES}`],
  ];
  return () =>
    el(
      "section.card",
      { "aria-label": "Error per batch" },
      heading(
        "Error per batch",
        "Click a name to hide its line.",
        choices("Smoothing", options, smooth.value, (chosen) => (smooth.value = chosen)),
      ),
      batchChart(props, smooth.value),
    );
});

function batchChart({ errors, output, marked }, smooth) {
  const traces = Object.entries(errors.strategies).map(([name, lane]) => {
    const batches = lane.batches.filter((batch) => batchError(batch, output) != null);
    return {
      name,
      uid: name,
      x: batches.map((batch) => batch.batch),
      y: batches.map((_, at) =>
        pooled(batches.slice(smooth ? Math.max(0, at + 1 - SMOOTHED_BATCHES) : at, at + 1), output),
      ),
      mode: batches.length > 30 ? "lines" : "lines+markers",
      marker: { size: name === marked ? 7 : 4 },
      line: { color: colourOf(name), dash: dashOf(name), width: name === marked ? 3 : 1.4 },
      zorder: Number(name === marked),
    };
  });
  const few = traces.every((trace) => trace.x.length < 9);
  const layout = {
    showlegend: true,
    hovermode: "x unified",
    xaxis: axis("Batch", { tickformat: "d", dtick: few ? 1 : undefined }),
    yaxis:
      output.numeric && !output.log
        ? axis(titled("Mean absolute error", output.unit), { rangemode: "tozero", hoverformat: ".3~g" })
        : axis(output.log ? "Relative error" : "Wrong states", {
            rangemode: "tozero",
            tickformat: ".1~%",
            hoverformat: ".1%",
          }),
  };
  return Chart({ height: 340, about: `${output.name} ${smooth}`, traces, layout });
}

const batchError = (batch, output) => (output.log ? relativeError : errorOf)(batch, output);

function pooled(batches, output) {
  const sum = (term) => batches.reduce((total, batch) => total + term(batch), 0);
  const weight = (batch) => resultsOf(batch, output);
  return sum((batch) => weight(batch) * batchError(batch, output)) / sum(weight);
}

/** A parity plot for numbers and a confusion matrix for states; a target with limits has both. */
export const Agreement = component(["strategy", "lane", "scored", "output"], (props) => {
  const states = ref(false);
  const options = [
    [false, "Values"],
    [true, "States"],
  ];
  const confusion = () =>
    props.output.numeric ? entry(props.lane.confusions, props.output.name) : props.lane.confusion;
  function shown() {
    const { strategy, lane, scored, output } = props;
    if (confusion() && (states.value || !output.numeric))
      return [
        `${strategy}: ${percent(wrongShare(lane, output), 1)} of states wrong`,
        confusionChart(`${strategy} ${output.name}`, confusion()),
      ];
    if (!scored?.labels?.length) return [null, empty(scored ? NOT_SCORED : "Loading…")];
    return [
      `${strategy}, latest ${count(scored.labels.length, "lab result")}`,
      parityChart(strategy, scored, output),
    ];
  }
  return () => {
    const [hint, chart] = shown();
    const tools =
      props.output.numeric &&
      confusion() &&
      choices("View", options, states.value, (chosen) => (states.value = chosen));
    return el(
      "section.card",
      { "aria-label": "Against the lab" },
      heading("Against the lab", hint, tools),
      chart,
    );
  };
});

function parityChart(strategy, { labels, predictions }, output) {
  const drawn = [...labels, ...predictions].filter((value) => !output.log || value > 0);
  const ends = [Math.min(...drawn), Math.max(...drawn)];
  const traces = [
    { x: ends, y: ends, mode: "lines", line: { color: MUTED, width: 1 }, hoverinfo: "skip" },
    {
      x: labels,
      y: predictions,
      mode: "markers",
      marker: { color: colourOf(strategy), size: 5, opacity: 0.55 },
      hovertemplate: "Lab %{x:.5~g}<br>Predicted %{y:.5~g}<extra></extra>",
    },
  ];
  const layout = {
    showlegend: false,
    xaxis: valueAxis(titled("Lab result", output.unit), output),
    yaxis: valueAxis(titled("Prediction", output.unit), output),
  };
  return Chart({ height: 340, about: `parity ${strategy} ${output.name}`, traces, layout });
}

/** Shaded by the share of each lab state, so that a rare state's misses show as clearly as a common one's. */
function confusionChart(about, confusion) {
  const states = sortedStates(
    Object.entries(confusion).flatMap(([state, row]) => [state, ...Object.keys(row)]),
  );
  const counts = states.map((state) => states.map((guess) => entry(entry(confusion, state), guess) ?? 0));
  const trace = {
    type: "heatmap",
    z: counts.map((row) => row.map((cell) => cell / (row.reduce((a, b) => a + b) || 1))),
    text: counts,
    texttemplate: states.length <= 12 ? "%{text}" : "",
    hovertext: states.map((state) =>
      states.map((guess) => `Lab ${plain(state)}<br>Predicted ${plain(guess)}`),
    ),
    hovertemplate: "%{hovertext}<br>%{text} rows<extra></extra>",
    colorscale: SHADES,
    zmin: 0,
    zmax: 1,
    showscale: false,
    xgap: 2,
    ygap: 2,
  };
  const layout = {
    xaxis: namedAxis("Predicted state", states, { showgrid: false }),
    yaxis: namedAxis("Lab state", states, { showgrid: false }),
  };
  return Chart({ height: 340, about: `confusion ${about}`, traces: [trace], layout });
}

/** Nothing while there are none. */
export function failureList(errors) {
  const all = Object.entries(errors.strategies).flatMap(([name, lane]) =>
    lane.failures.map((failure) => ({ name, ...failure })),
  );
  const latest = all.sort((a, b) => b.batch - a.batch).slice(0, LISTED_FAILURES);
  const rows = latest.map(({ name, batch, reason }) => [strategyName(name), batch || "history", reason]);
  const hint = "After a failure, a strategy keeps its previous version and tries again with the next batch.";
  return (
    rows.length > 0 && card("Failures", hint, el("div.limited", table(["Strategy", "Batch", "Reason"], rows)))
  );
}
