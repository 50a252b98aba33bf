// What the pages of one sensor share: the title, the tabs, the choice of target, and the verdict.
import { get } from "./api.js";
import { el, fill, notice, select } from "./dom.js";
import { outputsOf } from "./format.js";

const TABS = [
  ["", "Sensor"],
  ["/models", "Models"],
  ["/connect", "Connect"],
];
const chosenTargets = new Map();

export function sensorFrame(name, tab, refresh) {
  const targets = el("div.last");
  const link = ([path, text]) =>
    el("a", { href: `#/sensors/${name}${path}`, "aria-current": text === tab && "page" }, text);
  const choose = (target) => (chosenTargets.set(name, target), refresh());
  let offered = null;
  document.title = `${name} · adaptsense`;
  return {
    node: el("div.toolbar", el("h1", name), el("nav.tabs", TABS.map(link)), targets),
    /** The sensor as it is now, and the output that the user looks at. */
    async load() {
      const sensor = await get(`sensors/${name}`);
      const outputs = outputsOf(sensor);
      const output = outputs.find((each) => each.name === chosenTargets.get(name)) ?? outputs[0];
      const options = outputs.map((each) => [each.name, each.title]);
      if (String(options) !== offered && tab !== "Connect") {
        fill(
          targets,
          options.length > 1 && el("label", "Target", select("Target", options, output.name, choose)),
        );
        offered = String(options);
      }
      return { sensor, output };
    },
  };
}

export function verdict(sensor) {
  const [first, ...others] = sensor.verdict.findings;
  return notice(
    first.level,
    first.title,
    first.text,
    others.map(({ title, text }) => el("span", el("strong", `${title}. `), text)),
  );
}
