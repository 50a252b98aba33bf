// Watch a sensor train, and see how to connect the plant to it.
import { confirm, download } from "adaptsense/actions.js";
import { call, get, send, session } from "adaptsense/api.js";
import { badge, button, card, component, el, notice, reactive, small, table } from "adaptsense/dom.js";
import { NONE, count, duration, moment, sentence } from "adaptsense/format.js";
import { sensorFrame, verdict } from "adaptsense/frame.js";
import { laneState } from "adaptsense/models.js";
import { connection, fed, refresh } from "adaptsense/polling.js";
import { strategyName } from "adaptsense/strategies.js";
import { complaint } from "adaptsense/wording.js";

export const ConnectPage = component(["name"], ({ name }) => {
  const frame = sensorFrame(name, "Connect");
  return () =>
    frame(({ sensor }) => [
      sensor.ready && !sensor.latest ? readyNotice(sensor) : verdict(sensor),
      sensor.started &&
        Object.values(sensor.lanes).some((lane) => lane.through_batch === null) &&
        Training({ sensor }),
      sensor.connectors.map((connector) => healthCard(sensor, connector)),
      KeyCard({ name }),
      connectorCard(name),
      Commands({ sensor }),
    ]);
});

const readyNotice = ({ version, serve }) =>
  notice(
    "good",
    "Ready to predict",
    `Version ${version} of ${serve} serves. How good it is shows once new lab results arrive.`,
  );

const Training = component(["sensor"], (props) => {
  const found = fed(
    () => "searches",
    () => connection.answered,
    () => get(`sensors/${props.sensor.name}/searches`, { limit: 20 }),
  );
  return () => trainingCard(props.sensor, found.value?.searches ?? []);
});

const Commands = component(["sensor"], (props) => {
  const found = fed(
    () => [props.sensor.started, props.sensor.tags],
    () => null,
    () => get(`sensors/${props.sensor.name}/tags`).then(({ tags }) => ({ tags, at: new Date() })),
  );
  return () => el("div.stack", [found.value && steps(props.sensor, found.value)]);
});

function healthCard(sensor, connector) {
  const lines = (name, troubles) =>
    troubles.length
      ? troubles.map(({ what, cause, seconds }) => [
          name,
          badge("caution", `Trouble for ${duration(seconds)}`),
          sentence(`${what}: ${cause}`),
        ])
      : [[name, connector.silent ? badge("neutral", "Not known") : badge("good", "Works"), NONE]];
  const rows = [
    ...connector.sources.flatMap((source) => lines(source.name, source.troubles)),
    ...lines("Sending to the service", connector.troubles),
  ];
  const forget = () =>
    confirm({
      title: "Forget this connector?",
      text: "Its silence then raises no more alerts. If it runs again, it returns with its next report.",
      verb: "Forget",
      act: () => call("DELETE", `sensors/${sensor.name}/connectors/${connector.id}`).then(refresh),
    });
  const heard = `${connector.silent ? "Silent since" : "Last report"} ${moment(connector.heard, sensor.zone)}`;
  return card(
    `Connector ${connector.name}`,
    `${heard}. ${count(connector.waiting, "table")} waiting, ${count(connector.set_aside, "table")} set aside.`,
    table(["Part", "State", "Cause"], rows),
    connector.silent && session.operates && el("div.toolbar", button("Forget this connector", forget)),
  );
}

const KeyCard = component(["name"], ({ name }) => {
  const made = reactive({ key: null, problem: null, busy: false });
  async function make() {
    if (made.busy) return;
    Object.assign(made, { problem: null, busy: true });
    try {
      const own = `plant ${name.slice(0, 60)} ${new Date().toISOString()}`; // live keys have different names
      made.key = (await send("POST", "keys", { body: { name: own, scope: "write", sensor: name } })).key;
    } catch (error) {
      Object.assign(made, { problem: complaint(error), busy: false });
    }
  }
  function body() {
    if (!session.creates) return el("p", "Ask whoever has an admin key for all sensors.");
    if (made.key)
      return [el("pre", `export ADAPTSENSE_API_KEY=${made.key}`), small("It cannot be shown again.")];
    return [
      made.problem && notice("bad", "No key was made", made.problem),
      el("div.toolbar", button("Make a key", make, { disabled: made.busy })),
    ];
  }
  const hint = "It can only feed and read this sensor. The commands below take it from ADAPTSENSE_API_KEY.";
  return () => card("Make a key for the plant", hint, el("div.stack", body()));
});

function connectorCard(name) {
  const save = (kind) => async () =>
    download("plant.toml", (await call("GET", `sensors/${name}/connector`, { query: { kind } })).text);
  const kinds = Object.entries({ opcua: "OPC UA", mqtt: "MQTT", sql: "SQL" });
  return card(
    "Connect without code",
    "Save a file with this sensor's tags filled in, add your plant's addresses, and run it near the control network.",
    el(
      "div.toolbar",
      kinds.map(([kind, text]) => el("button", { onclick: save(kind) }, `File for ${text}`)),
    ),
    el("pre", "adaptsense connect plant.toml --check\nadaptsense connect plant.toml"),
  );
}

function trainingCard(sensor, searches) {
  const lanes = Object.entries(sensor.lanes);
  const done = lanes.filter(([, lane]) => lane.through_batch !== null).length;
  const trials = searches.reduce((sum, search) => sum + search.trials, 0);
  const hint = `${done} of ${count(lanes.length, "strategy", "strategies")} trained on ${count(sensor.rows, "row")}${trials ? `; ${count(trials, "pipeline")} tried` : ""}. You can leave this page.`;
  const rows = lanes.map(([strategy, lane]) => [
    strategyName(strategy),
    laneState(sensor, lane),
    lane.version ?? NONE,
  ]);
  return card(
    "Training",
    hint,
    el("progress", { max: lanes.length, value: done }),
    table(["Strategy", "State", "#Version"], rows),
  );
}

/** In single quotes nothing is special to a POSIX shell, so a tag's name can never become a command. */
const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function steps(sensor, { tags, at }) {
  const step = (title, text, part, data) => {
    const address = quoted(new URL(`v1/sensors/${sensor.name}/${part}`, location.href).href);
    const command = `curl ${address} \\\n  -H "Authorization: Bearer $ADAPTSENSE_API_KEY" \\\n  --data-binary ${data}`;
    return card(title, text, el("pre", command));
  };
  const targets = sensor.targets.join(", ");
  if (!sensor.started)
    return step(
      "Send the history",
      `Past rows of tags, with ${targets} wherever the lab measured.`,
      "history",
      "@history.csv",
    );
  const time = sensor.timed ? [[sensor.time ?? "time", `${at.toISOString().slice(0, 16)}Z`]] : [];
  const row = Object.fromEntries([...time, ...tags.map((tag) => [tag.name, tag.latest])]);
  const [identity, match] = sensor.timed
    ? ["a time", "the sample's time"]
    : [`a column named ${sensor.id}`, `the row's ${sensor.id}`];
  return [
    step(
      "Try it",
      "This predicts from the latest readings, and stores nothing.",
      "predict?dry_run=true",
      quoted(JSON.stringify({ rows: [row] })),
    ),
    step(
      "Send rows as they come",
      `A CSV, JSON or xlsx table of the tags, with ${identity}. The reply has a prediction for each row.`,
      "predict",
      "@rows.csv",
    ),
    step(
      "Send lab results",
      `A table of ${match} and ${targets}. Each request makes a batch, which is scored and then learnt.`,
      "labels",
      "@lab.csv",
    ),
  ];
}
