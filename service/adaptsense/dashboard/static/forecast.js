// The trend's forecast, and the move that an operator tries.
import { send } from "adaptsense/api.js";
import { bound, button, component, el, field, pairs, reactive, select } from "adaptsense/dom.js";
import { count, duration, entry, percent, range, signed, valueOf } from "adaptsense/format.js";
import { typedNumber } from "adaptsense/typed.js";

const STEPS = [4, 16, 48, 192];

/** The question that the trend starts with: how many usual steps ahead, and by tag any move. */
export const USUAL_QUESTION = { horizon: STEPS[1], moves: null };

/** The forecast `held` and, with a move, `moved`; or else the `refusal`. */
export async function loadForecast(name, { horizon, moves }) {
  const ask = (own) => send("POST", `sensors/${name}/forecast`, { body: { horizon, moves: own } });
  try {
    const [held, moved] = await Promise.all([ask({}), moves && ask(moves)]);
    return { held, moved };
  } catch (error) {
    if (error.status < 400 || error.status === 401) throw error;
    return { refusal: error.message };
  }
}

/** `ask` gets the next `question`, and `coming` is the answer to the present one once that is loaded. */
export const ForecastBar = component(["sensor", "output", "question", "coming", "ask"], (props) => {
  const form = reactive({ tag: null, size: "", mistake: null });
  const tags = () =>
    props.sensor.tags.filter(
      (tag) => !Object.hasOwn(props.sensor.formulas, tag) && tag !== props.sensor.grade,
    );
  const tag = () => (tags().includes(form.tag) ? form.tag : tags()[0]);
  const ask = (change) => ((form.mistake = null), props.ask({ ...props.question, ...change }));
  function tryMove() {
    try {
      ask({ moves: { [tag()]: typedNumber(form.size) } });
    } catch (error) {
      form.mistake = `${error.message}.`;
    }
  }
  return () => {
    const { sensor, output, question, coming } = props;
    const horizons = STEPS.map((steps) => [
      steps,
      sensor.timed ? duration(steps * sensor.spacing) : count(steps, "row"),
    ]);
    return el(
      "div",
      el(
        "div.toolbar",
        field(
          "Forecast",
          select("Horizon", horizons, question.horizon, (steps) => ask({ horizon: Number(steps) })),
        ),
        field(
          "What if",
          select("Tag to move", pairs(tags()), tag(), (chosen) => (form.tag = chosen)),
        ),
        field("Moves by", el("input", { size: 8, inputmode: "decimal", ...bound(form, "size") })),
        button("Try the move", tryMove),
        question.moves && button("Clear", () => ask({ moves: null })),
      ),
      el("p", { role: "status" }, form.mistake ?? (coming && outcome(output, coming))),
    );
  };
});

function outcome(output, { held, moved, refusal }) {
  if (refusal) return `No forecast: ${refusal}.`;
  const [before, after] = [held, moved ?? held].map((each) => each.lot_end ?? each.forecast.at(-1));
  const [was, value] = [before, after].map((each) => entry(each.values, output.name));
  const [interval, chances] = [after.intervals, after.probabilities].map((each) => entry(each, output.name));
  const quality = entry(after.qualities, output.name);
  return [
    held.lot_end ? "At the lot's end: " : "At the horizon: ",
    el("strong", `${valueOf(after, output)} ${output.unit ?? ""}`.trim()),
    interval && ` (${range(interval)})`,
    moved && `, ${signed(value - was)} by the move`,
    chances && `; ${percent(chances.low + chances.high)} chance of being off specification`,
    quality === "good" ? "." : `. It is ${quality}: ${after.reasons.join("; ")}.`,
  ];
}

/** Dashed lines that go on from the trend's end. `place` takes a time, or the number of a row. */
export function forecastTraces({ held, moved }, sensor, output, colour, place) {
  const line = (name, { forecast }, color) => {
    const x = forecast.map((each, at) => place(each.time ?? sensor.span[1] + at + 1));
    const ends = forecast.map((each) => entry(each.intervals, output.name) ?? [null, null]);
    const band = {
      x: [...x, ...x.toReversed()],
      y: [...ends.map(([, high]) => high), ...ends.map(([low]) => low).reverse()],
    };
    const y = forecast.map((each) => entry(each.values, output.name));
    return [
      {
        ...band,
        mode: "none",
        fill: "toself",
        fillcolor: `${color}1a`,
        hoverinfo: "skip",
        showlegend: false,
      },
      {
        x,
        y,
        name,
        mode: "lines",
        line: { color, width: 2, dash: "dot" },
        hovertemplate: "%{x}<br>%{y:.4~g}",
      },
    ];
  };
  return [
    ...(held ? line("Forecast", held, colour) : []),
    ...(moved ? line("With the move", moved, "#b35c00") : []),
  ];
}
