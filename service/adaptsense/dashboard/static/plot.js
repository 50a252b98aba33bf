// The one place that calls Plotly.
import { component, el, onMounted, onUnmounted, ref, watch } from "adaptsense/dom.js";

export const INK = "#1d2733";
export const MUTED = "#5d6b7a";
export const SHADES = [
  [0, "#f1f6fa"],
  [1, "#0b5c8c"],
];

const HOVER_MS = 2500;
const RETRY_MS = 2000;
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

let loading = null;

/** Plotly takes a second to start, so a page fetches it only for its first chart. A report has it already. */
function loadPlotly() {
  loading ??= new Promise((loaded) => {
    const script = Object.assign(document.createElement("script"), { src: "static/plotly.min.js" });
    script.onload = loaded;
    script.onerror = () => setTimeout(() => ((loading = null), loaded()), RETRY_MS);
    document.head.append(script);
  });
  return loading;
}

/**
 * A chart that can be given its traces again on every poll: it does nothing if nothing changed, keeps the user's
 * zoom and hidden lines, and waits while they drag or hover. `about` names what the user chose to see; when it
 * changes, the chart is drawn at once and unzoomed. `zoomed` gets the x range, or null when the zoom is reset.
 * `selected` gets the x range that was dragged over in the mode "select", and `clicked` a point.
 */
export const Chart = component(
  ["height", "about", "traces", "layout", "busy", "zoomed", "selected", "clicked"],
  (props) => {
    const [frame, canvas] = [ref(null), ref(null)];
    let [subject, movedAt, dragging, postponed, plotted] = [null, -Infinity, false, null, null];
    const resizing = new ResizeObserver(() => plotted?.offsetWidth && Plotly.Plots.resize(plotted));

    function draw() {
      clearTimeout(postponed);
      if (!canvas.value) return;
      if (!globalThis.Plotly) return void loadPlotly().then(draw);
      const hovering = props.about === subject && performance.now() - movedAt < HOVER_MS;
      if (plotted && (dragging || hovering)) return void (postponed = setTimeout(draw, 500));
      const node = frame.value;
      const whole = {
        height: props.height,
        uirevision: props.about,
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
        ...props.layout,
      };
      // Plotly changes what it is given, so it gets a copy.
      Plotly.react(canvas.value, ...JSON.parse(JSON.stringify([props.traces, whole])), PLOT_CONFIG);
      if (!plotted) listen((plotted = canvas.value));
      subject = props.about;
    }

    function listen(plot) {
      plot.on("plotly_relayout", (change) => {
        if (change["xaxis.autorange"]) props.zoomed?.(null);
        else if (Object.keys(change).some((key) => key.startsWith("xaxis.range")))
          props.zoomed?.(plot.layout.xaxis.range);
      });
      plot.on("plotly_click", ({ points }) => props.clicked?.(points[0]));
      plot.on("plotly_selected", (event) => event?.range && props.selected?.(event.range.x));
    }

    const pointer = {
      onpointermove: () => (movedAt = performance.now()),
      onpointerleave: () => (movedAt = -Infinity),
      onpointerdown() {
        dragging = true;
        for (const end of ["pointerup", "pointercancel"])
          addEventListener(end, () => (dragging = false), { once: true });
      },
    };
    watch(() => JSON.stringify([props.about, props.traces, props.layout]), draw, { flush: "post" });
    onMounted(() => (draw(), resizing.observe(frame.value)));
    onUnmounted(() => (clearTimeout(postponed), resizing.disconnect(), plotted && Plotly.purge(plotted)));
    return () =>
      el(
        "div.chart",
        { ref: frame, "aria-busy": props.busy && "true" },
        el("div", { ref: canvas, ...pointer }),
      );
  },
);
