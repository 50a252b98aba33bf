// Changes to what serves. Each asks first, since it changes what the plant is told.
import { confirm, menu } from "adaptsense/actions.js";
import { send } from "adaptsense/api.js";
import { change } from "adaptsense/changes.js";

const BIASES = [
  ["frozen", "Frozen too"],
  ["live", "Live: it follows the lab"],
];

const endsPin = ({ pinned, version, serve }) =>
  pinned && ` This ends the pin on version ${version} of ${serve}.`;

export const serve = (sensor, strategy) =>
  change(sensor, {
    title: `Serve ${strategy}?`,
    text: ["Its latest version answers from the next row on, and it keeps adapting.", endsPin(sensor)],
    verb: "Serve",
    body: () => ({ serve: strategy }),
  });

export function pin(sensor, verb, strategy, version) {
  const switches = strategy !== sensor.serve;
  change(sensor, {
    title: switches
      ? `Switch from ${sensor.serve} to ${strategy}, and pin its version ${version}?`
      : `Serve version ${version} of ${strategy}?`,
    text: [
      "It answers from the next row on, and stays until you unpin it. The strategies carry on learning meanwhile.",
      switches && ` After you unpin it, ${strategy} goes on serving in place of ${sensor.serve}.`,
      (switches || version !== sensor.version) && endsPin(sensor),
    ],
    verb: switches ? "Switch and pin" : verb,
    method: "PUT",
    part: "/pin",
    fields: sensor.task === "classify" ? {} : { bias: menu("Bias", BIASES, sensor.pinned_bias ?? "frozen") },
    body: ({ bias }) => ({ strategy, version, bias }),
  });
}

export const unpin = (sensor) =>
  change(sensor, {
    title: "Unpin?",
    text: `The latest version of ${sensor.serve} answers from the next row on.`,
    verb: "Unpin",
    method: "DELETE",
    part: "/pin",
  });

export const pause = (sensor) =>
  change(sensor, {
    title: "Pause adaptation?",
    text: "Batches are scored but not learnt. After you resume, the next batch catches up.",
    verb: "Pause",
    body: () => ({ paused: true }),
  });

export const resume = (sensor) =>
  change(sensor, {
    title: "Resume adaptation?",
    text: "The next batch also learns the labels that came during the pause.",
    verb: "Resume",
    body: () => ({ paused: false }),
  });

export const remove = ({ name }) =>
  confirm({
    title: `Delete ${name}?`,
    text: "All its rows, lab results and versions are deleted for good, and the plant gets no more predictions from it.",
    verb: "Delete",
    word: name,
    act: async () => (await send("DELETE", `sensors/${name}`), (location.hash = "#/")),
  });
