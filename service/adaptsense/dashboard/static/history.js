// The sensor page's trend: which stretch of time it shows, and fetching that.
import { feed, get } from "./api.js";
import { choices, el, fill, heading } from "./dom.js";
import { count, instantOf, outputsOf } from "./format.js";
import { chart } from "./plot.js";
import { drawTrend } from "./trend.js";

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
const HINT = "What clients were served, and what the lab found. Drag to zoom, and double-click to return.";

export function historyCard(name) {
  let [width, zoom, resets, current] = [null, null, 0, null];
  const [plot, tools] = [chart(330, zoomed), el("div")];

  function zoomed(ends) {
    const { timed, zone } = current.sensor;
    zoom = ends && ends.map((end) => (timed ? instantOf(end, zone) : end));
    resets += 1;
    plot.node.setAttribute("aria-busy", "true");
    self.show(current.sensor, current.output);
  }

  function choose(chosen) {
    width = chosen;
    zoomed(null);
  }

  const series = feed(({ about, sensor, output, span, outputs }) => {
    plot.node.removeAttribute("aria-busy");
    const { predictions = {}, labels = {} } = outputs[output.name] ?? {};
    if (!predictions.time?.length && !labels.time?.length)
      return plot.say("There is no prediction or lab result in this range. Choose another.");
    drawTrend(plot, about, { sensor, output, strategy: sensor.serve, predictions, labels, span });
  });

  const self = {
    node: el("section.card", { "aria-label": "Trend" }, heading("Trend", HINT, tools), plot.node),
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
      fill(tools, choices("Range", widths, zoom ? null : shown, choose));
      const start = Math.max(first, last - shown);
      const margin = (last - start) / 200;
      const span = zoom ?? (margin ? [start - margin, last + margin] : undefined);
      const position = (end) => (sensor.timed ? new Date(end).toISOString() : Math.max(1, Math.round(end)));
      const query = {
        from: position(zoom?.[0] ?? start),
        to: zoom && position(zoom[1] + 1),
        points: Math.min(POINTS, Math.floor((3 * POINTS) / outputsOf(sensor).length)),
      };
      const about = `${output.name} ${shown} ${resets}`;
      // New rows come at the end, so they do not change a zoomed stretch that lies before it.
      const stamp = [
        zoom && zoom[1] < last ? null : sensor.rows,
        sensor.batches,
        sensor.label_received,
        sensor.serve,
      ];
      series(about, stamp, async () => ({
        about,
        sensor,
        output,
        span,
        ...(await get(`sensors/${name}/series`, query)),
      }));
    },
  };
  return self;
}
