// The sensor page's trend: which stretch of time it shows, and fetching that.
import { get, session } from "adaptsense/api.js";
import { choices, component, computed, el, empty, heading, reactive } from "adaptsense/dom.js";
import { excludePeriod } from "adaptsense/exclusions.js";
import { ForecastBar, USUAL_QUESTION, loadForecast } from "adaptsense/forecast.js";
import { count, instantOf, outputsOf, positionIn } from "adaptsense/format.js";
import { openResultAt } from "adaptsense/lab.js";
import { fed } from "adaptsense/polling.js";
import { trendChart } from "adaptsense/trend.js";
import { WhyCard } from "adaptsense/why.js";

const HOUR = 3600000;
const TIMES = [
  [HOUR, "Hour"],
  [8 * HOUR, "8 hours"],
  [24 * HOUR, "Day"],
  [168 * HOUR, "Week"],
  [720 * HOUR, "30 days"],
];
const ROWS = [200, 2000, 20000].map((rows) => [rows, count(rows, "row")]);
const DEFAULT_ROWS = 1999; // the page opens on the shortest range that holds more than this many
const POINTS = 800; // per target; fewer where there are more than three
const HINTS = {
  zoom: "What clients were served, and what the lab found. Drag to zoom, and double-click to return.",
  why: "Drag from one moment to another, to see what made the difference.",
  exclude: "Drag over the period that the models should not learn from.",
};

/** Of a range that ends at `end` without the forecast. */
const endOf = ({ from, forecast }, end) =>
  from ? Math.max(end, Date.parse(forecast.at(-1).time)) : end + forecast.length;

export const HistoryCard = component(["sensor", "output"], (props) => {
  // `zoom` has both ends, in milliseconds or rows. Each of the `resets` draws the chart anew.
  const view = reactive({
    width: null,
    zoom: null,
    resets: 0,
    mode: "zoom",
    question: USUAL_QUESTION,
    why: null,
  });
  const instants = (ends) =>
    ends.map((end) => (props.sensor.timed ? instantOf(end, props.sensor.zone) : end));
  const stretch = computed(() => stretchOf(props.sensor, view));
  const looksAhead = () =>
    Boolean(!view.zoom && props.output.numeric && props.sensor.ready && props.sensor.latest);

  const change = (changes) => Object.assign(view, changes, { resets: view.resets + 1 });
  function selected(ends) {
    const { sensor, output } = props;
    const newest = new Date(sensor.span[1]).getTime(); // a forecast reaches further
    const [from, to] = instants(ends)
      .sort((a, b) => a - b)
      .map((end) => Math.min(end, newest + 1))
      .map(positionIn(sensor));
    if (view.mode === "why") view.why = { from, to, target: output.name };
    else excludePeriod(sensor, { from, to });
    change({ mode: "zoom" });
  }
  const handlers = {
    selected,
    zoomed: (ends) => change({ zoom: ends && instants(ends) }),
    clicked: ({ data, customdata }) =>
      data.name === "Lab result" &&
      customdata &&
      session.writes &&
      openResultAt(props.sensor, props.output, customdata),
  };
  /** The range shrinks to one in which the forecast can be seen. */
  function ask(question) {
    const { timed, spacing } = props.sensor;
    const [width] = (timed ? TIMES : ROWS).find(
      ([size]) => size >= 2 * question.horizon * (timed ? 1000 * spacing : 1),
    ) ?? [view.width];
    change({ question, width, zoom: null });
  }

  const series = fed(
    () => [stretch.value.width, view.zoom, view.question, looksAhead()],
    () => {
      const { rows, batches, label_received, serve, version, revision } = props.sensor;
      // New rows come at the end, so they do not change a zoomed stretch that lies before it.
      return [stretch.value.isPast ? null : rows, batches, label_received, serve, version, revision];
    },
    async () => {
      const [{ name }, { query, span }, resets] = [props.sensor, stretch.value, view.resets];
      const [found, coming] = await Promise.all([
        get(`sensors/${name}/series`, query),
        looksAhead() && loadForecast(name, view.question),
      ]);
      return {
        ...found,
        coming,
        resets,
        span: span && coming.held ? [span[0], endOf(coming.held, span[1])] : span,
      };
    },
  );

  function chart() {
    if (!series.last) return empty(series.problem ? `${series.problem.message}.` : "Loading…");
    const [{ sensor, output }, { outputs, grades, span, coming, resets }] = [props, series.last];
    const { predictions = {}, labels = {} } = outputs[output.name] ?? {};
    if (!predictions.time?.length && !labels.time?.length)
      return empty("There is no prediction or lab result in this range. Choose another.");
    const shown = {
      sensor,
      output,
      strategy: sensor.serve,
      predictions,
      labels,
      grades,
      span,
      coming,
      selecting: view.mode !== "zoom",
    };
    // While another stretch is loading, the chart stays as the user left it.
    return trendChart(`${output.name} ${series.value ? view.resets : resets}`, shown, {
      ...handlers,
      busy: !series.value,
    });
  }

  return () => {
    const { sensor, output } = props;
    const modes = [
      ["zoom", "Zoom"],
      output.numeric && ["why", "Why it moved"],
      session.operates && ["exclude", "Exclude"],
    ];
    const hint = [
      HINTS[view.mode],
      view.mode === "zoom" && session.writes && output.numeric && " Click a lab result to mend it.",
    ];
    const tools = el(
      "div.toolbar",
      choices("Dragging", modes.filter(Boolean), view.mode, (mode) => change({ mode })),
      choices("Range", stretch.value.widths, view.zoom ? null : stretch.value.width, (width) =>
        change({ width, zoom: null }),
      ),
    );
    const why = view.why?.target === output.name && view.why;
    return el(
      "div.stack",
      el(
        "section.card.wraps",
        { "aria-label": "Trend" },
        heading("Trend", hint, tools),
        chart(),
        looksAhead() &&
          ForecastBar({ sensor, output, question: view.question, coming: series.value?.coming, ask }),
      ),
      why &&
        WhyCard({
          key: JSON.stringify(why),
          sensor,
          output,
          from: why.from,
          to: why.to,
          close: () => (view.why = null),
        }),
    );
  };
});

/** The `widths` on offer, the `width` and x `span` that are shown, and the `query` that fetches them. */
function stretchOf(sensor, { width: chosen, zoom }) {
  const [first, last] = sensor.span.map((end) => new Date(end).getTime());
  const widths = [
    ...(sensor.timed ? TIMES : ROWS).filter(([size]) => size < last - first),
    [Infinity, "All"],
  ];
  const width =
    chosen ??
    widths.find(([size]) => size === Infinity || (sensor.rows * size) / (last - first) > DEFAULT_ROWS)[0];
  const [start, position] = [Math.max(first, last - width), positionIn(sensor)];
  const margin = (last - start) / 200;
  const query = {
    from: position(zoom?.[0] ?? start),
    to: zoom && position(zoom[1] + 1),
    points: Math.min(POINTS, Math.floor((3 * POINTS) / outputsOf(sensor).length)),
  };
  const span = zoom ?? (margin ? [start - margin, last + margin] : undefined);
  return { widths, width, span, query, isPast: zoom && zoom[1] < last };
}
