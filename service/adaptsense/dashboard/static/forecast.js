// The trend's forecast, and the move that an operator tries.
import { send } from "adaptsense/api.js";
import { button, el, field, fill, pairs, select } from "adaptsense/dom.js";
import { count, duration, entry, percent, range, signed, typedNumber, valueOf } from "adaptsense/format.js";

const STEPS = [4, 16, 48, 192];

/** `changed` is called with the horizon, in milliseconds or rows, when the user asks for something else. */
export function forecastBar(name, changed) {
  let [steps, tag, typed, move, mistake] = [STEPS[1], null, "", null, null];
  const [form, answer] = [el("div.toolbar"), el("p", { role: "status" })];
  const ask = (moves) => send("POST", `sensors/${name}/forecast`, { body: { horizon: steps, moves } });

  function tell(output, { held, moved, refusal }) {
    if (mistake ?? refusal) return fill(answer, mistake ?? `No forecast: ${refusal}.`);
    const [before, after] = [held, moved ?? held].map((each) => each.lot_end ?? each.forecast.at(-1));
    const [was, value] = [before, after].map((each) => entry(each.values, output.name));
    const [interval, chances] = [after.intervals, after.probabilities].map((each) => entry(each, output.name));
    const quality = entry(after.qualities, output.name);
    fill(
      answer,
      held.lot_end ? "At the lot's end: " : "At the horizon: ",
      el("strong", `${valueOf(after, output)} ${output.unit ?? ""}`.trim()),
      interval && ` (${range(interval)})`,
      moved && `, ${signed(value - was)} by the move`,
      chances && `; ${percent(chances.low + chances.high)} chance of being off specification`,
      quality === "good" ? "." : `. It is ${quality}: ${after.reasons.join("; ")}.`,
    );
  }

  return {
    node: el("div", form, answer),
    /** What the forecast depends on, beside the data. */
    get choice() {
      return JSON.stringify([steps, move, mistake]);
    },
    async load() {
      try {
        const [held, moved] = await Promise.all([ask({}), move && ask(move)]);
        return { held, moved };
      } catch (error) {
        if (error.status < 400) throw error;
        return { refusal: error.message };
      }
    },
    offer(sensor) {
      const step = sensor.timed ? 1000 * sensor.spacing : 1;
      const tags = sensor.tags.filter((each) => !Object.hasOwn(sensor.formulas, each) && each !== sensor.grade);
      const label = (ahead) => (sensor.timed ? duration(ahead * sensor.spacing) : count(ahead, "row"));
      const use = (wanted) => {
        [move, mistake] = [null, null];
        try {
          move = wanted && { [tag ?? tags[0]]: typedNumber(typed, "The move") };
        } catch (error) {
          mistake = `${error.message}.`;
        }
        changed(steps * step);
      };
      const horizons = STEPS.map((ahead) => [ahead, label(ahead)]);
      fill(
        form,
        field("Forecast", select("Horizon", horizons, steps, (ahead) => changed((steps = Number(ahead)) * step))),
        field("What if", select("Tag to move", pairs(tags), tag ?? tags[0], (each) => (tag = each))),
        field("Moves by", el("input", { size: 8, inputmode: "decimal", oninput: (event) => (typed = event.target.value) })),
        button("Try the move", () => use(true)),
        move && button("Clear", () => use(null)),
      );
    },
    tell,
  };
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
      { ...band, mode: "none", fill: "toself", fillcolor: `${color}1a`, hoverinfo: "skip", showlegend: false },
      { x, y, name, mode: "lines", line: { color, width: 2, dash: "dot" }, hovertemplate: "%{x}<br>%{y:.4~g}" },
    ];
  };
  return [...(held ? line("Forecast", held, colour) : []), ...(moved ? line("With the move", moved, "#b35c00") : [])];
}
