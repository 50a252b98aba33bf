// Whether a sensor can be trusted, judged from GET /v1/sensors/{name} alone, so that every page agrees.
import { secondsSince } from "./api.js";
import { badge } from "./dom.js";
import { count, duration, entry, errorOf, outputsOf, percent, sentence } from "./format.js";
import { LAST_VALUE, SIGNIFICANCE } from "./strategies.js";

const STALE_SECONDS = 3600;
const ENOUGH_SERVED = 30;
const SHOWN_REASONS = 3;
const LEVELS = ["bad", "caution", "neutral", "good"];

export const severity = (finding) => LEVELS.indexOf(finding.level);
const finding = (level, title, text) => ({ level, title, text });

/** Badges for a prediction past a limit, or of poor quality. Good quality gets none, or it would read as in spec. */
export function alarms(prediction, output) {
  const value = entry(prediction.values, output.name) ?? NaN;
  const [low, high] = output.limits ?? [];
  return [
    (value < low || value > high) && badge("caution", value < low ? "low" : "high"),
    prediction.quality !== "good" &&
      badge(prediction.quality === "bad" ? "bad" : "caution", prediction.quality),
  ];
}

/** Everything that speaks for or against the sensor, the gravest first. There is always one. */
export function findings(sensor) {
  const found = sensor.ready ? [...input(sensor), ...model(sensor), accuracy(sensor)] : [unready(sensor)];
  if (sensor.workers === 0 && sensor.started && sensor.pending) {
    found.unshift(
      finding(
        sensor.ready ? "caution" : "bad",
        "No worker is running",
        "Nothing is trained or scored until you start one with “adaptsense worker”.",
      ),
    );
  }
  return found.sort((a, b) => severity(a) - severity(b));
}

function unready(sensor) {
  const { failure } = sensor.lanes[sensor.serve];
  if (!sensor.started)
    return finding(
      "neutral",
      "Waiting for history",
      "Send past rows with their lab results; the Connect page shows how.",
    );
  if (!failure)
    return finding(
      "neutral",
      "Training",
      "Until the first version is ready, rows are stored and answered without a value.",
    );
  return finding(
    "bad",
    "Training failed",
    `${sentence(failure)} Serve another strategy on the Models page, or send more lab results: each batch tries again.`,
  );
}

function* input({ latest, row_received: received }) {
  if (!latest)
    return yield finding(
      "neutral",
      "No live rows",
      "No prediction was asked for the latest rows. The Connect page shows how to send them.",
    );
  if (secondsSince(received) > STALE_SECONDS) {
    yield finding(
      "caution",
      `No row for ${duration(secondsSince(received))}`,
      "The latest value is that old. Check the link to the plant.",
    );
  }
  const more = latest.reasons.length - SHOWN_REASONS;
  const reasons = `${latest.reasons.slice(0, SHOWN_REASONS).join("; ")}${more > 0 ? `; and ${more} more` : ""}`;
  if (latest.quality === "bad")
    yield finding("bad", "Do not use the latest value", `In its row, ${reasons}.`);
  if (latest.quality === "uncertain")
    yield finding("caution", "Latest value uncertain", `In its row, ${reasons}. Check the instruments.`);
}

function* model(sensor) {
  const { failure } = sensor.lanes[sensor.serve];
  if (failure)
    yield finding(
      "caution",
      "The last adaptation failed",
      `${sentence(failure)} Version ${sensor.version} keeps serving.`,
    );
  for (const warning of new Set(sensor.warnings)) yield finding("caution", "Model warning", warning);
  if (sensor.paused)
    yield finding(
      "caution",
      "Adaptation is paused",
      "Batches are scored but not learnt. Resume on the Models page.",
    );
}

function accuracy(sensor) {
  const [lane, reference] = [sensor.lanes[sensor.serve], sensor.lanes[LAST_VALUE]];
  // The lane's record is that of its latest versions, so it does not speak for a pinned one.
  if (sensor.pinned)
    return finding(
      "caution",
      `Pinned to version ${sensor.version}`,
      "It does not adapt. Watch the served error, and unpin on the Models page.",
    );
  if (sensor.serve === LAST_VALUE)
    return finding("neutral", "Repeats the last lab value", "No model serves, so the tags are not used.");
  if (!reference)
    return finding(
      "neutral",
      "Not compared",
      "Add last-value to the strategies, to see whether the model beats the last lab value.",
    );
  const [gain, p] = [lane.gain[LAST_VALUE], lane.p_value[LAST_VALUE]];
  if (gain === undefined)
    return finding(
      "neutral",
      "Not checked yet",
      "No lab result has been compared with its predictions so far.",
    );
  const change = `${percent(Math.abs(gain))} ${gain > 0 ? "less" : "more"} error than repeating the last lab value`;
  const record = `Over ${count(lane.compared_rows, "lab result")}${outputsOf(sensor).length > 1 ? " and all targets" : ""}, ${sensor.serve} had ${gain ? change : "no less error than repeating the last lab value"}`;
  if (!(gain > 0))
    return finding(
      "caution",
      "No better than the last lab value",
      `${record}. Go by the lab, or serve a strategy that leads the leaderboard.`,
    );
  if (p === null || p >= SIGNIFICANCE)
    return finding("neutral", "Ahead, but not yet proven", `${record}. That could still be chance.`);
  const worse = (output) => errorOf(sensor.served, output) > errorOf(reference.errors, output);
  const behind = outputsOf(sensor)
    .filter(worse)
    .map((output) => output.title);
  if (behind.length && sensor.served.rows >= ENOUGH_SERVED)
    return finding(
      "caution",
      "The served error is high",
      `${record}, but what clients got for ${behind.join(", ")} was worse than that.`,
    );
  return finding("good", "Beats the last lab value", `${record}, which is unlikely to be chance.`);
}
