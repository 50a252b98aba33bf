// Tags' trends one above another, with the readings that the checks do not believe.
import { placeIn } from "adaptsense/format.js";
import { Chart, INK, axis, plain, timeAxis } from "adaptsense/plot.js";
import { extremes } from "adaptsense/trend.js";

const ROW_PIXELS = 120;

/** `found` is the reply of GET /tags/series. `marks` are moments to draw a line at. */
export function tagsChart(about, sensor, found, marks = []) {
  const [place, tags] = [placeIn(sensor), Object.entries(found.tags)];
  const traces = tags.flatMap(([tag, { readings, suspect }], at) => {
    const points = extremes({ ...readings, x: readings.time.map(place) }, [...readings.time.keys()]);
    const yaxis = at ? `y${at + 1}` : "y";
    return [
      {
        name: plain(tag),
        yaxis,
        x: points.map(([x]) => x),
        y: points.map(([, y]) => y),
        mode: "lines",
        line: { color: INK, width: 1.2 },
      },
      {
        name: "Suspect",
        yaxis,
        x: suspect.time.map(place),
        y: suspect.value,
        text: suspect.fault,
        mode: "markers",
        marker: { color: "#b3261e", symbol: "x", size: 7 },
        hovertemplate: "%{x}<br>%{y:.8~g}, %{text}<extra></extra>",
      },
    ];
  });
  const axes = tags.map(([tag], at) => [
    at ? `yaxis${at + 1}` : "yaxis",
    axis(tag.length > 18 ? `${tag.slice(0, 17)}…` : tag, {
      fixedrange: true,
      nticks: 4,
      domain: [1 - (at + 0.88) / tags.length, 1 - at / tags.length],
    }),
  ]);
  // A drift shades its tag's trend from its start, or from the first reading shown if that is later.
  const drifts = tags.flatMap(([, { readings, drift }], at) => {
    const shown = drift ? readings.time.filter((time) => time >= drift.start).map(place) : [];
    if (!shown.length) return [];
    const text = `Drifts: now ${drift.size > 0 ? "+" : ""}${Number(drift.size.toPrecision(3))} against the other tags`;
    return {
      type: "rect",
      layer: "below",
      yref: `y${at ? at + 1 : ""} domain`,
      y0: 0,
      y1: 1,
      x0: shown[0],
      x1: shown.at(-1),
      fillcolor: "#f5b94233",
      line: { width: 0 },
      label: { text, textposition: "top right" },
    };
  });
  const layout = {
    ...Object.fromEntries(axes),
    showlegend: false,
    xaxis: timeAxis(sensor, { anchor: tags.length > 1 ? `y${tags.length}` : "y" }),
    shapes: marks
      .map(place)
      .map((x) => ({
        type: "line",
        yref: "paper",
        y0: 0,
        y1: 1,
        x0: x,
        x1: x,
        line: { color: "#0b649c", width: 1, dash: "dot" },
      }))
      .concat(drifts),
  };
  return Chart({ height: 70 + ROW_PIXELS * Math.max(tags.length, 1.6), about, traces, layout });
}
