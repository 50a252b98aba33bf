// The one place that calls Plotly.
import { el, empty, fill } from "adaptsense/dom.js";

export const INK = "#1d2733";
export const MUTED = "#5d6b7a";
export const SHADES = [
  [0, "#f1f6fa"],
  [1, "#0b5c8c"],
];

const HOVER_MS = 2500;
// Naming the buttons leaves out the one that sends a chart to Plotly's cloud.
const PLOT_CONFIG = {
  displaylogo: false,
  modeBarButtons: [["toImage"]],
  showTips: false,
  doubleClick: "autosize",
};
const AXIS = {
  automargin: true,
  gridcolor: "#e9edf1",
  linecolor: "#c9d1d9",
  zeroline: false,
  ticklabelstandoff: 4,
};

/** Plotly reads tags, entities and `%{...}` in its texts. Every text from a user goes through this. */
export const plain = (text) => String(text).replace(/[&<>%$]/g, (mark) => `&#${mark.charCodeAt(0)};`);
const clipped = (text, most = 28) => plain(text.length > most ? `${text.slice(0, most - 1)}…` : text);

export const axis = (title, more) => ({
  ...AXIS,
  title: { text: plain(title), standoff: 10, font: { size: 12 } },
  ...more,
});

/** For a target's values: logarithmic where its model is. */
export const valueAxis = (title, output, more) =>
  axis(title, { ...(output.log && { type: "log", nticks: 4, minorloglabels: "complete" }), ...more });

export const timeAxis = (sensor, more) =>
  sensor.timed
    ? axis(`Time (${sensor.zone})`, { type: "date", hoverformat: "%Y-%m-%d %H:%M:%S", ...more })
    : axis("Row", { type: "linear", tickformat: ",d", ...more });

/** An axis whose positions 0, 1, … stand for these names, which so are never read as numbers or dates. */
export const namedAxis = (title, names, more) =>
  axis(title, {
    tickvals: names.map((_, index) => index),
    ticktext: names.map((name) => clipped(name)),
    range: [-0.5, names.length - 0.5],
    fixedrange: true,
    ...more,
  });

/**
 * A chart that can be drawn again on every poll: it does nothing if nothing changed, keeps the user's zoom and
 * hidden lines, and waits while they drag or hover. `onZoom` gets the x range, or null when the zoom is reset.
 * `onSelect` gets the x range that was dragged over in the mode "select", and `onClick` a point.
 */
export function chart(height, { onZoom, onSelect, onClick } = {}) {
  const [canvas, message] = [el("div"), el("div")];
  const node = el("div.chart", canvas, message);
  let [drawn, subject, movedAt, dragging, postponed] = [null, null, -Infinity, false, null];
  canvas.hidden = true;
  canvas.addEventListener("pointermove", () => (movedAt = performance.now()));
  canvas.addEventListener("pointerleave", () => (movedAt = -Infinity));
  canvas.addEventListener("pointerdown", () => {
    dragging = true;
    for (const end of ["pointerup", "pointercancel"])
      addEventListener(end, () => (dragging = false), { once: true });
  });
  new ResizeObserver(() => drawn && canvas.offsetWidth && Plotly.Plots.resize(canvas)).observe(node);

  function zoomed(change) {
    if (change["xaxis.autorange"]) onZoom(null);
    else if (Object.keys(change).some((key) => key.startsWith("xaxis.range")))
      onZoom(canvas.layout.xaxis.range);
  }

  return {
    node,
    /** `about` names what the user chose to see. When it changes, the chart is drawn at once and unzoomed. */
    draw(about, traces, layout) {
      const wanted = JSON.stringify([about, traces, layout]);
      const busy = dragging || (about === subject && performance.now() - movedAt < HOVER_MS);
      clearTimeout(postponed);
      if (!node.isConnected || (!canvas.hidden && wanted === drawn)) return;
      if (busy && !canvas.hidden)
        return void (postponed = setTimeout(() => this.draw(about, traces, layout), 500));
      canvas.hidden = false;
      fill(message);
      const whole = {
        height,
        uirevision: about,
        margin: { l: 8, r: 12, t: 12, b: 8 },
        font: { family: getComputedStyle(node).fontFamily, size: 12, color: MUTED },
        legend: {
          orientation: "h",
          x: 0,
          y: 1.02,
          yanchor: "bottom",
          font: { color: INK },
          traceorder: "normal",
          uirevision: "kept",
        },
        hoverlabel: { bgcolor: "#fff", bordercolor: "#c9d1d9", font: { color: INK }, namelength: -1 },
        ...layout,
      };
      Plotly.react(canvas, traces, whole, PLOT_CONFIG);
      if (onZoom && !drawn) canvas.on("plotly_relayout", zoomed);
      if (onClick && !drawn) canvas.on("plotly_click", ({ points }) => onClick(points[0]));
      if (onSelect && !drawn)
        canvas.on("plotly_selected", (event) => event?.range && onSelect(event.range.x));
      [drawn, subject] = [wanted, about];
    },
    say(...text) {
      clearTimeout(postponed);
      canvas.hidden = true;
      fill(message, empty(text));
    },
  };
}

/** Free what Plotly holds for the charts of a page that is being left. */
export function dropCharts(page) {
  page.querySelectorAll(".js-plotly-plot").forEach((canvas) => Plotly.purge(canvas));
}
