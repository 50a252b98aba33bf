// The sensor page's trend: which stretch of time it shows, and fetching that.
import { feed, get, session } from "adaptsense/api.js";
import { choices, el, fill, heading } from "adaptsense/dom.js";
import { forecastBar } from "adaptsense/forecast.js";
import { count, instantOf, outputsOf, positionIn } from "adaptsense/format.js";
import { openResultAt } from "adaptsense/lab.js";
import { chart } from "adaptsense/plot.js";
import { excludePeriod } from "adaptsense/settings.js";
import { drawTrend } from "adaptsense/trend.js";
import { whyCard } from "adaptsense/why.js";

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
const endOf = ({ from, forecast }, end) => (from ? Math.max(end, Date.parse(forecast.at(-1).time)) : end + forecast.length);

export function historyCard(name, refresh) {
  let [width, zoom, resets, current] = [null, null, 0, null];
  let mode = "zoom";
  const plot = chart(330, { onZoom: zoomed, onSelect: selected, onClick: clicked });
  const [tools, hint, why] = [el("div.toolbar"), el("span"), whyCard(name)];
  // The range shrinks to one in which the forecast can be seen.
  const ahead = forecastBar(name, (horizon) =>
    choose((current.sensor.timed ? TIMES : ROWS).find(([size]) => size >= 2 * horizon)?.[0] ?? width),
  );
  const instants = (ends) =>
    ends.map((end) => (current.sensor.timed ? instantOf(end, current.sensor.zone) : end));

  function selected(ends) {
    const { sensor, output } = current;
    const [from, to] = instants(ends)
      .sort((a, b) => a - b)
      .map(positionIn(sensor));
    if (mode === "why") why.show(sensor, output, from, to);
    else excludePeriod(sensor, { from, to }, refresh);
    use("zoom");
  }

  function clicked({ data, customdata }) {
    if (data.name === "Lab result" && customdata && session.writes)
      openResultAt(current.sensor, current.output, customdata, refresh);
  }

  function use(chosen) {
    [mode, resets] = [chosen, resets + 1];
    self.show(current.sensor, current.output);
  }

  function zoomed(ends) {
    zoom = ends && instants(ends);
    resets += 1;
    plot.node.setAttribute("aria-busy", "true");
    self.show(current.sensor, current.output);
  }

  function choose(chosen) {
    width = chosen;
    zoomed(null);
  }

  const series = feed(({ about, sensor, output, span, outputs, grades, coming }) => {
    if (coming) ahead.tell(output, coming);
    plot.node.removeAttribute("aria-busy");
    const { predictions = {}, labels = {} } = outputs[output.name] ?? {};
    if (!predictions.time?.length && !labels.time?.length)
      return plot.say("There is no prediction or lab result in this range. Choose another.");
    drawTrend(plot, about, {
      sensor,
      output,
      strategy: sensor.serve,
      predictions,
      labels,
      grades,
      span: span && coming?.held ? [span[0], endOf(coming.held, span[1])] : span,
      coming,
      selecting: mode !== "zoom",
    });
  });

  const self = {
    node: el(
      "div.stack",
      el("section.card.wraps", { "aria-label": "Trend" }, heading("Trend", hint, tools), plot.node, ahead.node),
      why.node,
    ),
    show(sensor, output) {
      current = { sensor, output };
      if (!sensor.span) return plot.say("There are no rows yet. The Connect page shows how to send some.");
      const [first, last] = sensor.span.map((end) => new Date(end).getTime());
      const widths = [
        ...(sensor.timed ? TIMES : ROWS).filter(([size]) => size < last - first),
        [Infinity, "All"],
      ];
      const shown =
        width ??
        widths.find(([size]) => size === Infinity || (sensor.rows * size) / (last - first) > DEFAULT_ROWS)[0];
      const modes = [
        ["zoom", "Zoom"],
        output.numeric && ["why", "Why it moved"],
        session.operates && ["exclude", "Exclude"],
      ];
      fill(
        tools,
        choices("Dragging", modes.filter(Boolean), mode, use),
        choices("Range", widths, zoom ? null : shown, choose),
      );
      fill(
        hint,
        HINTS[mode],
        mode === "zoom" && session.writes && output.numeric && " Click a lab result to mend it.",
      );
      const start = Math.max(first, last - shown);
      const margin = (last - start) / 200;
      const span = zoom ?? (margin ? [start - margin, last + margin] : undefined);
      const position = positionIn(sensor);
      const query = {
        from: position(zoom?.[0] ?? start),
        to: zoom && position(zoom[1] + 1),
        points: Math.min(POINTS, Math.floor((3 * POINTS) / outputsOf(sensor).length)),
      };
      const looksAhead = Boolean(!zoom && output.numeric && sensor.ready && sensor.latest);
      ahead.node.hidden = !looksAhead;
      if (looksAhead) ahead.offer(sensor);
      const about = `${output.name} ${shown} ${resets} ${ahead.choice}`;
      // New rows come at the end, so they do not change a zoomed stretch that lies before it.
      const stamp = [
        zoom && zoom[1] < last ? null : sensor.rows,
        sensor.batches,
        sensor.label_received,
        sensor.serve,
        sensor.version,
        sensor.revision,
      ];
      series(about, stamp, async () => ({
        about,
        sensor,
        output,
        span,
        ...(await get(`sensors/${name}/series`, query)),
        coming: looksAhead ? await ahead.load() : null,
      }));
    },
  };
  return self;
}
