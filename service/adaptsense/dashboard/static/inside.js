// What the service works out about one version, and the files that it can be saved as.
import { download } from "adaptsense/actions.js";
import { call, get } from "adaptsense/api.js";
import { button, card, component, empty } from "adaptsense/dom.js";
import { entry, sentence } from "adaptsense/format.js";
import { fed } from "adaptsense/polling.js";
import { petriNet } from "adaptsense/recipes.js";
import { equationCard, responseCard } from "adaptsense/responses.js";

const pathOf = (sensor, version) => `sensors/${sensor.name}/versions/${version}`;
const fileOf = ({ sensor, output, strategy, version }) =>
  `${sensor.name}-${output.name}-${strategy}-${version.version}`;

const saveButtons = (file, formats, fetchAs) =>
  formats.map((format) =>
    button(format.toUpperCase(), async () => download(`${file}.${format}`, await fetchAs(format)), {
      title: `Save ${file}.${format}`,
    }),
  );

/** The `version` with its `responses` and `equations` by target and, if it is pinned, the `latest` one's responses. */
export async function loadInsight(sensor, strategy, version) {
  if (sensor.task === "classify" || version.pruned) return { version };
  const ask = (number, part) => get(`${pathOf(sensor, number)}/${part}`, { strategy, logs: true });
  const newest = sensor.pinned && version.serving && sensor.lanes[strategy].version;
  return {
    version,
    responses: await ask(version.version, "response"),
    latest: newest > version.version && (await ask(newest, "response")),
    equations: !sensor.lot && (await ask(version.version, "equation")),
  };
}

/** `insight` is fed by `loadInsight`. */
export function insightCards(shown, insight) {
  const { sensor, output, strategy, version } = shown;
  const instead = (text) => card("Responses", null, empty(text));
  if (!output.numeric) return null;
  if (version.pruned)
    return instead(`Version ${version.version}'s model was pruned. Pinning it fits it again.`);
  if (!insight.value) return instead(insight.problem ? sentence(insight.problem.message) : "Loading…");
  const own = (part) => entry(insight.value[part], output.name);
  const path = `${pathOf(sensor, version.version)}/equation`;
  const fetchAs = async (format) =>
    (await call("GET", path, { query: { strategy, format, logs: true } })).text;
  const subject = { sensor, output, strategy, version: version.version };
  return [
    responseCard(subject, own("responses"), own("latest")),
    equationCard(
      subject,
      own("equations"),
      saveButtons(`${fileOf(shown)}-equation`, ["csv", "json"], fetchAs),
    ),
  ];
}

export const Pipeline = component(["sensor", "output", "strategy", "version"], (props) => {
  async function fetchAs(format) {
    const query = { strategy: props.strategy, output: props.output.name, format };
    return (await call("GET", `${pathOf(props.sensor, props.version.version)}/pipeline`, { query })).text;
  }
  const svg = fed(
    () => (props.version.recipe.net ? fileOf(props) : null),
    () => null,
    () => fetchAs("svg"),
  );
  return () =>
    props.version.recipe.net && !svg.value
      ? card("Pipeline", null, empty(svg.problem ? sentence(svg.problem.message) : "Loading…"))
      : petriNet(props.version, svg.value, saveButtons(fileOf(props), ["svg", "pnml", "json"], fetchAs));
});
