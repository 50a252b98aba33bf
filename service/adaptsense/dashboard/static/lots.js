// The latest lots of a batch process, laid over each other by their age.
import { get } from "adaptsense/api.js";
import { choices, component, el, empty, heading, ref } from "adaptsense/dom.js";
import { count, positionIn } from "adaptsense/format.js";
import { Chart, INK, axis, plain } from "adaptsense/plot.js";
import { fed } from "adaptsense/polling.js";

const HOUR = 3600000;
const COUNTS = [3, 6, 12].map((lots) => [lots, count(lots, "lot")]);
const COLOURS = ["#0b5c8c", "#b85c00", "#2e7d32", "#7b4fa3", "#a33b5c", "#007c7c"];
const POINTS = 200; // of each lot
const HINT = "Lines are what clients were served, and dots are lab results. The newest lot is the thick one.";

export const LotsCard = component(["sensor", "output"], (props) => {
  const shown = ref(COUNTS[1][0]);
  const lots = fed(
    () => shown.value,
    () => [props.sensor.rows, props.sensor.batches, props.sensor.revision],
    () => load(props.sensor, shown.value),
  );
  return () => {
    const tools = choices("Lots shown", COUNTS, shown.value, (chosen) => (shown.value = chosen));
    return el(
      "section.card.wraps",
      { "aria-label": "Lots" },
      heading("Lots", HINT, tools),
      lots.value && lotsChart(lots.value, props),
    );
  };
});

async function load(sensor, last) {
  const { lots } = await get(`sensors/${sensor.name}/lots`, { last });
  const series = (lot, place) =>
    get(`sensors/${sensor.name}/series`, {
      from: lot.first,
      to: place ? positionIn(sensor)(new Date(lots[place - 1].first).getTime()) : null,
      points: POINTS,
    });
  return Promise.all(lots.map(async (lot, place) => ({ ...lot, ...(await series(lot, place)) })));
}

function lotsChart(lots, { sensor, output }) {
  const traces = lots.flatMap((lot, place) => tracesOf(lot, place, sensor, output)).reverse();
  if (!traces.length) return empty("These lots have no prediction or lab result yet.");
  const layout = {
    showlegend: true,
    xaxis: axis(sensor.timed ? "Age of the lot (hours)" : "Age of the lot (rows)"),
    yaxis: axis(output.title),
  };
  return Chart({ height: 330, about: `${output.name} ${lots.length}`, traces, layout });
}

function tracesOf(lot, place, sensor, output) {
  const { predictions = {}, labels = {} } = lot.outputs[output.name] ?? {};
  const age = (time) => (new Date(time) - new Date(lot.first)) / (sensor.timed ? HOUR : 1);
  const color = place ? COLOURS[(place - 1) % COLOURS.length] : INK;
  const points = ({ time = [], min, max }) => ({
    x: time.map(age),
    y: time.map((_, at) => (min[at] + max[at]) / 2),
    name: plain(lot.name),
    legendgroup: String(place),
    hovertemplate: `%{x:.4~g}<br>%{y:.6~g} ${plain(output.unit ?? "")}`,
  });
  return [
    { ...points(predictions), mode: "lines", line: { color, width: place ? 1.2 : 2.8 } },
    { ...points(labels), mode: "markers", marker: { color, size: 6 } },
  ]
    .filter((trace) => trace.x.length)
    .map((trace, index) => ({ ...trace, showlegend: !index }));
}
