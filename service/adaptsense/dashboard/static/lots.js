// The latest lots of a batch process, laid over each other by their age.
import { feed, get } from "adaptsense/api.js";
import { choices, el, fill, heading } from "adaptsense/dom.js";
import { count, positionIn } from "adaptsense/format.js";
import { INK, axis, chart, plain } from "adaptsense/plot.js";

const HOUR = 3600000;
const COUNTS = [3, 6, 12].map((lots) => [lots, count(lots, "lot")]);
const COLOURS = ["#0b5c8c", "#b85c00", "#2e7d32", "#7b4fa3", "#a33b5c", "#007c7c"];
const POINTS = 200; // of each lot
const HINT = "Lines are what clients were served, and dots are lab results. The newest lot is the thick one.";

export function lotsCard(name) {
  let shown = COUNTS[1][0];
  const [plot, tools] = [chart(330), el("div.toolbar")];
  const lots = feed(({ about, sensor, output, found }) => {
    const traces = found.flatMap((lot, place) => tracesOf(lot, place, sensor, output)).reverse();
    if (!traces.length) return plot.say("These lots have no prediction or lab result yet.");
    plot.draw(about, traces, {
      showlegend: true,
      xaxis: axis(sensor.timed ? "Age of the lot (hours)" : "Age of the lot (rows)"),
      yaxis: axis(output.title),
    });
  });

  async function load(sensor) {
    const { lots } = await get(`sensors/${name}/lots`, { last: shown });
    const series = (lot, place) =>
      get(`sensors/${name}/series`, {
        from: lot.first,
        to: place ? positionIn(sensor)(new Date(lots[place - 1].first).getTime()) : null,
        points: POINTS,
      });
    return Promise.all(lots.map(async (lot, place) => ({ ...lot, ...(await series(lot, place)) })));
  }

  const self = {
    node: el("section.card.wraps", { "aria-label": "Lots", hidden: true }, heading("Lots", HINT, tools), plot.node),
    show(sensor, output) {
      self.node.hidden = !(sensor.lot && sensor.span && output.numeric);
      if (self.node.hidden) return;
      fill(
        tools,
        choices("Lots shown", COUNTS, shown, (chosen) => ((shown = chosen), self.show(sensor, output))),
      );
      const about = `${output.name} ${shown}`;
      const stamp = [sensor.rows, sensor.batches, sensor.revision];
      lots(about, stamp, async () => ({ about, sensor, output, found: await load(sensor) }));
    },
  };
  return self;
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
