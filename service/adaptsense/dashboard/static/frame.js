// What the pages of one sensor share: the title, the tabs, the choice of target, proposals and the verdict.
import { download } from "adaptsense/actions.js";
import { call, get } from "adaptsense/api.js";
import { proposalCards } from "adaptsense/changes.js";
import { button, el, fill, notice, select } from "adaptsense/dom.js";
import { outputsOf } from "adaptsense/format.js";

const TABS = [
  ["", "Sensor"],
  ["/lab", "Lab"],
  ["/models", "Models"],
  ["/settings", "Settings"],
  ["/connect", "Connect"],
];
const chosenTargets = new Map();

export function sensorFrame(name, tab, refresh) {
  const [targets, proposals] = [el("div.last"), el("div.stack")];
  const link = ([path, text]) =>
    el("a", { href: `#/sensors/${name}${path}`, "aria-current": text === tab && "page" }, text);
  const choose = (target) => (chosenTargets.set(name, target), refresh());
  const save = async () =>
    download(`${name}-review.html`, (await call("GET", `sensors/${name}/report`)).text);
  const review = button("Review report", save, { title: "Save this sensor's state as one file" });
  document.title = `${name} · adaptsense`;
  return {
    node: el(
      "div.stack",
      el("div.toolbar", el("h1", name), el("nav.tabs", TABS.map(link)), targets, review),
      proposals,
    ),
    /** The sensor as it is now, and the output that the user looks at. */
    async load() {
      const sensor = await get(`sensors/${name}`);
      const outputs = outputsOf(sensor);
      const output = outputs.find((each) => each.name === chosenTargets.get(name)) ?? outputs[0];
      const options = outputs.map((each) => [each.name, each.title]);
      const several = options.length > 1 && tab !== "Connect";
      fill(targets, several && el("label", "Target", select("Target", options, output.name, choose)));
      fill(proposals, await proposalCards(sensor, refresh));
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
