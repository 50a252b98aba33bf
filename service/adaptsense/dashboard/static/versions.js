// One strategy's versions, and what is inside the one that is selected.
import { get, session } from "adaptsense/api.js";
import { button, component, el, empty, heading, shallowRef, small, table } from "adaptsense/dom.js";
import { entry, moment, sentence } from "adaptsense/format.js";
import { Pipeline, insightCards, loadInsight } from "adaptsense/inside.js";
import { fed } from "adaptsense/polling.js";
import { blend, mechanisms, searchProgress, similarityMatrix, summaryOf } from "adaptsense/recipes.js";
import { pin } from "adaptsense/serving.js";

const PAGE = 50;
const TRIALS_MS = 5000; // between looks at a running search

/** Give it the strategy as its key. */
export const Versions = component(["sensor", "output", "strategy"], (props) => {
  const { strategy } = props;
  const path = `sensors/${props.sensor.name}`;
  const view = shallowRef({}); // the page of versions `before` a number, and the version that was `clicked`
  const lane = () => props.sensor.lanes[strategy];
  const pinned = () => (props.sensor.pinned && strategy === props.sensor.serve ? props.sensor.version : null);
  const described = (each) => ({ ...each, recipe: entry(each.outputs, props.output.name)?.recipe ?? {} });
  const query = () => ({ strategy, output: props.output.name });

  const page = fed(
    () => [view.value.before, props.sensor.serve, pinned()],
    () => [lane().version, props.sensor.version],
    async () => {
      const [{ before }, held] = [view.value, pinned()];
      const { versions } = await get(`${path}/versions`, { strategy, before, limit: PAGE });
      // A pinned version may be too old for the first page, where it is then added.
      const isMissing = held && !before && !versions.some(({ version }) => version === held);
      const listed = isMissing
        ? [...versions, await get(`${path}/versions/${held}`, { strategy })]
        : versions;
      return { versions, listed };
    },
  );
  function wanted() {
    const [listed, { clicked }] = [page.value?.listed ?? [], view.value];
    const isWanted = (each) => (clicked ? each.version === clicked.version : each.serving);
    return listed.find(isWanted) ?? clicked ?? listed[0];
  }
  // This takes a while, so a new version is selected only once its insight is here. The two so always agree.
  const insight = fed(
    () => wanted() && [view.value.before, view.value.clicked?.version, props.sensor.serve, pinned()],
    () => [wanted()?.version, wanted()?.pruned, pinned() && lane().version],
    () => loadInsight(props.sensor, strategy, wanted()),
  );
  const similarity = fed(
    () => (page.last?.versions.some((each) => described(each).recipe.pipeline) ? query() : null),
    () => lane().version,
    () => get(`${path}/similarity`, query()),
  );
  const isSearching = () => props.sensor.started && (lane().pending || lane().searching);
  const trials = fed(
    query,
    () => (isSearching() ? Math.floor(Date.now() / TRIALS_MS) : lane().through_batch),
    async () => (await get(`${path}/trials`, query())).trials,
  );

  return () => {
    const { sensor, output } = props;
    const selected = insight.value?.version ?? wanted();
    const shown = selected && { sensor, output, strategy, version: described(selected) };
    const [versions, listed] = [page.value?.versions, page.value?.listed].map((all) => all?.map(described));
    const { before } = view.value;
    const oldest = versions?.at(-1)?.version;
    const paging = [
      before && button("Newest", () => (view.value = {})),
      oldest > 1 && button("Older", () => (view.value = { before: oldest })),
    ];
    const rows = listed?.map((each) => ({
      key: each.version,
      marked: each.version === selected.version,
      cells: cellsOf(sensor, strategy, each, () => (view.value = { before, clicked: each })),
    }));
    return el(
      "div.stack",
      el(
        "section.card",
        { "aria-label": "Versions" },
        heading(`Versions of ${strategy}`, "Click a version to see its model below.", paging),
        rows?.length
          ? el("div.limited.short", table(["Version", "Learnt through", "Made", "Model", ""], rows))
          : empty(
              rows ? "It has no version yet." : page.problem ? sentence(page.problem.message) : "Loading…",
            ),
      ),
      shown && [insightCards(shown, insight), blend(shown.version), Pipeline(shown)],
      versions && mechanisms(strategy, versions.toReversed()),
      el(
        "div.columns",
        trials.value && searchProgress(strategy, trials.value),
        similarity.value && similarityMatrix(strategy, similarity.value),
      ),
    );
  };
});

function cellsOf(sensor, strategy, { version, serving, batch, created, recipe, pruned }, choose) {
  const verb = strategy === sensor.serve && version < sensor.version ? "Roll back" : "Pin";
  const pinned = serving && sensor.pinned;
  const label = pinned
    ? `Change the bias of version ${version}`
    : `${verb}${verb === "Pin" ? "" : " to"} version ${version} of ${strategy}`;
  return [
    button(`Version ${version}`, choose, { class: "link" }),
    el("span.nowrap", batch ? `batch ${batch}` : "history"),
    el("span.nowrap", moment(created, sensor.zone)),
    [summaryOf(recipe), pruned && small("Pruned: pinning first refits it from its recipe.")],
    el(
      "div.tools",
      serving && el("span.flag", pinned ? "pinned" : "serves"),
      session.operates &&
        !(pinned && sensor.task === "classify") &&
        button(pinned ? "Bias" : verb, () => pin(sensor, verb, strategy, version), { "aria-label": label }),
    ),
  ];
}
