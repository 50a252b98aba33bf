// What the sensor is worth: one sentence and a chart.
import { card, el, empty } from "adaptsense/dom.js";
import { count, number, percent, titled } from "adaptsense/format.js";
import { Chart, MUTED, axis, namedAxis } from "adaptsense/plot.js";

const KEPT = { 1: "Every result", 2: "Every 2nd", 3: "Every 3rd", 6: "Every 6th" };

/** A margin with its range. On a logarithmic scale they are shares of the value. */
function marginOf(figures, prefix, relative) {
  const margin = figures[`${prefix}margin`];
  const factor = relative && margin ? figures[`${prefix}relative_margin`] / margin : 1;
  return [margin, ...figures[`${prefix}margin_range`]].map((size) => size * factor);
}

const HINT =
  "From a replay of auto, without its search, on the later lab results. Whiskers show 90% ranges. Both margins include the lab's own error.";

export function worthCard(output, worth) {
  const body = () => (worth ? margins(output, worth) : empty("It takes 40 lab results to tell."));
  return output.numeric && card("What the sensor is worth", HINT, body());
}

function margins(output, worth) {
  const all = Object.keys(KEPT).map((every) => worth[every]);
  const relative = output.log && all.every((own) => own.relative_margin && own.lab_relative_margin);
  const text = (size) => (relative ? percent(size, 1) : number(size, 2));
  const said = ([size, low, high]) =>
    `${text(size)}${output.unit && !relative ? ` ${output.unit}` : ""} (${text(low)} to ${text(high)})`;
  const sentence = el(
    "p.lead",
    `To keep 95% of the product inside a limit, ${output.name} needs a margin of `,
    el("strong", said(marginOf(all[0], "", relative))),
    " with the sensor, and ",
    el("strong", said(marginOf(all[0], "lab_", relative))),
    ` with the lab alone, by ${count(all[0].results, "result")}.`,
  );
  const trace = (name, prefix, color) => {
    const margins = all.map((own) => marginOf(own, prefix, relative));
    return {
      type: "bar",
      name,
      marker: { color },
      x: all.map((_, at) => at),
      y: margins.map(([size]) => size),
      error_y: {
        array: margins.map(([size, , high]) => high - size),
        arrayminus: margins.map(([size, low]) => size - low),
        color: MUTED,
        thickness: 1,
      },
      hovertemplate: relative ? "%{y:.1%}" : "%{y:.3~g}",
    };
  };
  const traces = [trace("With the sensor", "", "#0b5c8c"), trace("Lab alone", "lab_", "#b9c3cd")];
  const layout = {
    xaxis: namedAxis("Lab results that are kept", Object.values(KEPT)),
    yaxis: axis(titled("Margin", relative ? null : output.unit), relative && { tickformat: ".0%" }),
  };
  return [sentence, Chart({ height: 230, about: output.name, traces, layout })];
}
