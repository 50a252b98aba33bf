// What the pages of one sensor share: the title, the tabs, the choice of target, proposals and the verdict.
import { download } from "adaptsense/actions.js";
import { call, get } from "adaptsense/api.js";
import { pendingProposals, proposalCards } from "adaptsense/changes.js";
import { button, el, notice, reactive, select } from "adaptsense/dom.js";
import { outputsOf } from "adaptsense/format.js";
import { polled } from "adaptsense/polling.js";

const TABS = [
  ["", "Sensor"],
  ["/lab", "Lab"],
  ["/models", "Models"],
  ["/settings", "Settings"],
  ["/connect", "Connect"],
];
const chosenTargets = reactive(new Map()); // by sensor

/**
 * For the `setup` of a sensor's page. It polls the sensor, and whatever `more` gives as an object.
 * The result takes a function of `{sensor, output, ...more}`, and gives the page's nodes: the title and tabs
 * and, once the sensor is loaded, that function's.
 */
export function sensorFrame(name, tab, more = () => ({})) {
  const loaded = polled(async () => {
    const [sensor, others] = await Promise.all([get(`sensors/${name}`), more()]);
    return { sensor, proposals: await pendingProposals(sensor), ...others };
  });
  const link = ([path, text]) =>
    el("a", { href: `#/sensors/${name}${path}`, "aria-current": text === tab && "page" }, text);
  const save = async () =>
    download(`${name}-review.html`, (await call("GET", `sensors/${name}/report`)).text);
  document.title = `${name} · adaptsense`;
  return (body) => {
    const outputs = loaded.value ? outputsOf(loaded.value.sensor) : [];
    const output = outputs.find((each) => each.name === chosenTargets.get(name)) ?? outputs[0];
    const options = outputs.map((each) => [each.name, each.title]);
    const targets =
      options.length > 1 &&
      tab !== "Connect" &&
      el(
        "label",
        "Target",
        select("Target", options, output.name, (target) => chosenTargets.set(name, target)),
      );
    const review = button("Review report", save, { title: "Save this sensor's state as one file" });
    return el(
      "div.stack",
      el("div.toolbar", el("h1", name), el("nav.tabs", TABS.map(link)), el("div.last", targets), review),
      loaded.value && proposalCards(loaded.value.sensor, loaded.value.proposals),
      loaded.value && body({ ...loaded.value, output }),
    );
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
