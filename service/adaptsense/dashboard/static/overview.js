// Every sensor at a glance, those that need attention first.
import { get, secondsSince, session } from "adaptsense/api.js";
import { badge, el, fill, small, table } from "adaptsense/dom.js";
import { NONE, count, duration, errorText, moment, outputsOf, valueOf } from "adaptsense/format.js";
import { alarms, qualityOf, severity } from "adaptsense/trust.js";

const HEADINGS = [
  "Sensor",
  "Verdict",
  "Latest prediction",
  "Served error",
  "Time since",
  "Backlog and failures",
];

export function overviewPage() {
  const [body, total] = [el("section.card.sensors"), el("span.hint")];
  const add = () => session.creates && el("a.button.primary", { href: "#/new" }, "New sensor");
  return {
    node: el("div.stack", el("div.toolbar", el("h1", "Overview"), total, el("div.last", add())), body),
    async poll() {
      const { sensors, workers } = await get("sensors");
      const judged = sensors.map((sensor) => [sensor, sensor.verdict]);
      judged.sort(([, a], [, b]) => Math.min(severity(a), 2) - Math.min(severity(b), 2));
      fill(total, `${count(sensors.length, "sensor")}, ${count(workers, "worker")}`);
      const advice = session.creates
        ? "Choose New sensor, and drop a historian export with some lab results in it."
        : "Sign in with an admin key to make one from a historian export.";
      const none = el("div.empty", el("h2", "There is no sensor yet"), el("p", advice));
      fill(
        body,
        sensors.length
          ? table(
              HEADINGS,
              judged.map((each) => row(...each)),
            )
          : none,
      );
    },
  };
}

function row(sensor, finding) {
  const outputs = outputsOf(sensor);
  const failures = Object.values(sensor.lanes).reduce((sum, lane) => sum + lane.failures, 0);
  const troubles = [
    sensor.started && sensor.pending > 0 && el("div", `${count(sensor.pending, "step")} to do`),
    sensor.waiting > 0 && el("div", `${count(sensor.waiting, "label")} waiting`),
    failures > 0 && badge("caution", count(failures, "failure")),
  ].filter(Boolean);
  return [
    [
      el("a", { href: `#/sensors/${sensor.name}` }, el("strong", sensor.name)),
      small(sensor.ready ? `${sensor.serve}, version ${sensor.version}` : sensor.serve),
    ],
    [badge(finding.level, finding.title), finding.level !== "good" && small(finding.text)],
    sensor.latest ? [latest(sensor.latest, outputs), small(age(sensor))] : NONE,
    outputs.map((output) => [
      el("div", el("strong", errorText(sensor.served, output))),
      sensor.served.last_value.rows > 0 &&
        small(`last-value: ${errorText(sensor.served.last_value, output)}`),
      sensor.verdict.recent.served.rows > 0 &&
        small(`recently: ${errorText(sensor.verdict.recent.served, output)}`),
    ]),
    [received("row", sensor.row_received), received("label", sensor.label_received)],
    troubles.length ? troubles : el("span.hint", "none"),
  ];
}

const age = ({ latest, zone }) => (latest.time ? moment(latest.time, zone) : `row ${latest.id}`);
const received = (what, time) =>
  el("div.nowrap", time ? `${what}: ${duration(secondsSince(time))}` : `no ${what}`);

function latest(prediction, outputs) {
  const value = (output) =>
    output.numeric ? `${valueOf(prediction, output)} ${output.unit ?? ""}` : prediction.state;
  return outputs.map((output) => [
    el("div", el("strong.nowrap", value(output)), " ", alarms(prediction, output)),
    small(
      output.numeric ? output.name : output.title,
      qualityOf(prediction, output) === "good" && ", quality good",
    ),
  ]);
}
