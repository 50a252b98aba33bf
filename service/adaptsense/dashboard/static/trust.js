// How a verdict's levels rank, and the badges beside a value. The server makes the verdict itself.
import { badge } from "adaptsense/dom.js";
import { entry, limitsFor } from "adaptsense/format.js";

const LEVELS = ["bad", "caution", "neutral", "good"];

export const severity = (finding) => LEVELS.indexOf(finding.level);
export const qualityOf = (prediction, output) =>
  entry(prediction.qualities, output.name) ?? prediction.quality;

/** The parts of a joined state that come from limits. The others are the lab's words, such as `low-sulphur`. */
function levelsIn(state, limited) {
  const parts = limited.map((hasLimits) => (hasLimits ? "(low|normal|high)" : ".*"));
  return new RegExp(`^${parts.join("-")}$`, "s").exec(state)?.slice(1) ?? [];
}

/** Badges for a prediction past a limit, or of poor quality. Good quality gets none, or it would read as in spec. */
export function alarms(prediction, output) {
  const value = entry(prediction.values, output.name) ?? NaN;
  const [low, high] = limitsFor(output, prediction.grade).map((end) => end ?? NaN);
  const quality = qualityOf(prediction, output);
  const levels = output.numeric ? [] : levelsIn(prediction.state ?? "", output.limited);
  return [
    ["low", "high"].filter((level) => levels.includes(level)).map((level) => badge("caution", level)),
    (value < low || value > high) && badge("caution", value < low ? "low" : "high"),
    quality !== "good" && badge(quality === "bad" ? "bad" : "caution", quality),
  ];
}
