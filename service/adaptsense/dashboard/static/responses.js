// A version's step responses and its equation. The models page and the review both show these.
import { badge, card, el, empty, heading, small, table } from "adaptsense/dom.js";
import { NONE, count, entry, number, signed, titled } from "adaptsense/format.js";
import { Chart, axis, plain } from "adaptsense/plot.js";

const [LISTED, DRAWN] = [15, 6];
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];

/** The size and the name of a unit that suits times of up to `longest`. */
const timeUnit = (sensor, longest) =>
  !sensor.timed ? [1, "rows"] : longest > 36000 ? [3600, "h"] : longest > 300 ? [60, "min"] : [1, "s"];
const lasting = (time, [size, unit]) => (time == null ? NONE : `${number(time / size, 3)} ${unit}`);

const ranged = ({ gain, uncertainty }) => `${signed(gain)} ± ${number(uncertainty, 2)}`;
const gainOf = (each) => (each?.supported ? ranged(each) : each?.gain ? "not established" : NONE);

/** `found` is by tag, and `latest` the same for a newer version. Nothing without `found`. */
export function responseCard(subject, found, latest) {
  const hint = `What version ${subject.version} of ${subject.strategy} does when one tag steps and the others stand still, at the present operating point. It shows what predicts, which need not be what causes. A gain is stated, with its 95% range, only where the lab results settle its sign.`;
  return found && card("Responses", hint, responses(subject, found, latest));
}

function responses({ sensor, output, strategy, version }, found, latest) {
  const all = Object.entries(found).sort(([, a], [, b]) => b.effect - a.effect);
  const acts = ([tag, { effect }]) => effect > all[0][1].effect / 50 || entry(latest, tag)?.supported;
  const tags = all.filter(acts).slice(0, LISTED);
  if (!tags.length) return empty("No numeric tag has a lasting effect in this version.");
  const unit = timeUnit(sensor, tags[0][1].step.time.at(-1));
  const rows = tags.map(([tag, each]) => [
    [
      tag,
      entry(entry(sensor.signs, output.name), tag) && el("span.flag", "sign set"),
      Object.keys(each.moves_with).length > 0 &&
        small(
          badge("caution", "moves with"),
          ` ${Object.keys(each.moves_with).join(", ")}, so their gains cannot be told apart`,
        ),
    ],
    [gainOf(each), (output.unit || each.unit) && small(`${output.unit ?? "1"} per ${each.unit ?? "unit"}`)],
    ...(latest ? [gainOf(entry(latest, tag))] : []),
    lasting(each.dead_time, unit),
    each.supported && each.time_constant == null ? "not first order" : lasting(each.time_constant, unit),
    number(each.effect, 2),
  ]);
  const rest =
    all.length > tags.length &&
    small(
      `${count(all.length - tags.length, "other tag")} hardly ${all.length - tags.length === 1 ? "acts" : "act"}.`,
    );
  const gains = latest ? ["#Gain", "#Latest version's"] : ["#Gain"];
  const traces = tags.slice(0, DRAWN).map(([tag, { step, effect, gain, supported }], at) => ({
    name: plain(tag),
    x: step.time.map((time) => time / unit[0]),
    y: step.value.map((value) => (value * effect) / Math.abs(gain || 1)),
    mode: step.time.length > 1 ? "lines" : "markers",
    line: { color: COLOURS[at], width: 2, dash: supported ? "solid" : "dot" },
  }));
  const layout = {
    showlegend: true,
    xaxis: axis(`After a usual step up (${unit[1]})`),
    yaxis: axis(titled("Change", output.unit), { zeroline: true }),
  };
  return el(
    "div.columns",
    el("div", table(["Tag", ...gains, "#Dead time", "#Time constant", "#Usual effect"], rows), rest),
    Chart({ height: 300, about: `${output.name} ${strategy} ${version}`, traces, layout }),
  );
}

/** `equation` is null for too few lab results, and undefined where there can be none. `tools` are the caller's buttons. */
export function equationCard({ sensor, output, strategy, version }, equation, tools) {
  if (equation === undefined && !sensor.lot) return null;
  const hint = `From version ${version} of ${strategy}: a few tags, each through a dead time and a first-order filter, and a bias that follows the lab.`;
  const none = sensor.lot ? "Fixed gains and lags cannot follow a lot's course." : "It takes 30 lab results.";
  return el(
    "section.card",
    { "aria-label": "Equation for the DCS" },
    heading("Equation for the DCS", hint, equation && tools),
    equation ? equationText(sensor, output, equation) : empty(none),
  );
}

function equationText(sensor, output, equation) {
  const { terms, mae, constant, bias, bias_gain, labels, interval } = equation;
  const scaled = (name, floor) => (floor ? `ln(max(${name}, ${number(floor, 6)}))` : name);
  const unit = timeUnit(sensor, 3 * Math.max(0, ...terms.map((term) => term.dead_time + term.time_constant)));
  const rows = terms.map((term) => [
    [
      scaled(term.tag, term.log_floor),
      term.formula && small(term.formula),
      term.caution && small(badge("caution", "stand-in"), ` ${term.caution}`),
    ],
    ranged(term),
    number(term.centre, 6),
    lasting(term.dead_time, unit),
    lasting(term.time_constant, unit),
  ]);
  const sum = equation.target_log_floor ? `ln(${output.name})` : output.name;
  const model = mae.model == null ? "" : `, the full strategy's ${number(mae.model, 3)}`;
  return el(
    "div.stack",
    el("p", el("code", `${sum} = ${number(constant, 6)} + bias + Σ gain × (filtered tag − centre)`)),
    rows.length > 0 && table(["Tag", "#Gain", "#Centre", "#Dead time", "#Time constant"], rows),
    el(
      "p",
      `Every ${lasting(interval, unit)}, and before the sum: filtered += (1 − exp(−interval / time constant)) × (delayed tag − filtered). `,
      `The bias is now ${signed(bias)}. At each lab result: bias += ${bias_gain} × (${scaled("result", equation.target_log_floor)} − the sum without bias at the sample's time − bias).`,
    ),
    el(
      "p",
      el(
        "strong",
        `On ${count(labels, "later lab result")} its mean absolute error was ${number(mae.equation, 3)}`,
      ),
      `${model}, and the last lab value's ${number(mae.last_value, 3)}.`,
    ),
  );
}
