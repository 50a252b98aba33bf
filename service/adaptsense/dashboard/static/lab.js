// A target's lab results, held ones first.
import { get, session } from "adaptsense/api.js";
import {
  badge,
  button,
  card,
  component,
  el,
  empty,
  heading,
  notice,
  ref,
  shallowRef,
  small,
  table,
} from "adaptsense/dom.js";
import { count, moment } from "adaptsense/format.js";
import { sensorFrame } from "adaptsense/frame.js";
import { enterResult, mendResult, restoreResult, resultText, sampleOf } from "adaptsense/mending.js";
import { connection, fed } from "adaptsense/polling.js";

const PAGE = 50;
const MOST_HELD = 500;
const UNUSED = {
  excluded: "excluded",
  missing: "a code for a missing value",
  implausible: "implausible",
  "not running": "the plant was not running",
  superseded: "its row has a later sample",
  incomplete: "its row has no state",
};

export const LabPage = component(["name"], ({ name }) => {
  const frame = sensorFrame(name, "Lab");
  return () => frame(({ sensor, output }) => Results({ key: output.name, sensor, output }));
});

const Results = component(["sensor", "output"], (props) => {
  const target = props.output.numeric ? props.output.name : null; // a state is made of all targets
  const cursors = ref([]); // of the pages that were turned, the last being the one on show
  const withdrawn = shallowRef(null); // the latest that the user withdrew here
  const load = (query) => get(`sensors/${props.sensor.name}/labels`, { newest: true, ...query });
  // Nothing in the sensor shows every change to a result, so they are loaded again with each poll.
  const polledAt = () => connection.answered;
  const held = fed(
    () => "held",
    polledAt,
    () => load({ held: true, limit: MOST_HELD }),
  );
  const page = fed(
    () => cursors.value,
    polledAt,
    () => load({ target, limit: PAGE, after: cursors.value.at(-1) }),
  );
  const list = (results) => resultTable(props.sensor, results, (result) => (withdrawn.value = result));

  function undoNotice(result) {
    const undo = () => restoreResult(props.sensor, result, () => (withdrawn.value = null));
    const title = `Withdrawn: ${result.target} of ${sampleOf(result, props.sensor)}`;
    return notice("neutral", title, [`It was ${resultText(result, props.sensor)}. `, button("Undo", undo)]);
  }

  function heldCard({ labels }) {
    const own = labels.filter((result) => !target || result.target === target);
    const others = labels.filter((result) => !own.includes(result)).map((result) => result.target);
    const elsewhere = `${count(others.length, "result")} held for ${[...new Set(others)].join(", ")}`;
    return [
      own.length > 0 &&
        card("Held results", "These are scored, but not learnt: they look like mistakes.", list(own)),
      others.length > 0 && notice("caution", elsewhere, "Choose that target above to see them."),
    ];
  }

  function listCard() {
    const [found, turned] = [page.value, cursors.value.length > 0];
    const tools = [
      turned && button("Newest", () => (cursors.value = [])),
      turned && button("Newer", () => cursors.value.pop()),
      found?.next &&
        button("Older", () => cursors.value.at(-1) !== found.next && cursors.value.push(found.next)),
      session.writes &&
        button("Enter a result", () => enterResult(props.sensor, target), { class: "primary" }),
    ];
    const hint = session.writes ? "The newest come first." : "Changes need a key that may write.";
    const none = turned ? "There is no older result." : "There is no lab result yet.";
    return el(
      "section.card",
      { "aria-label": "Lab results" },
      heading("Lab results", hint, tools),
      found && (found.labels.length ? list(found.labels) : empty(none)),
    );
  }

  return () =>
    el(
      "div.stack",
      [withdrawn.value && undoNotice(withdrawn.value)],
      held.value && heldCard(held.value),
      listCard(),
    );
});

function resultTable(sensor, results, withdrew) {
  const rows = results.toReversed().map((result) => [
    [
      el("span.nowrap", sampleOf(result, sensor)),
      result.start && small(`a composite, from ${moment(result.start, sensor.zone)}`),
    ],
    result.target,
    resultText(result, sensor),
    [
      result.status === "matched"
        ? !result.unused && el("span.hint", "used")
        : badge("caution", result.status),
      result.unused && badge("neutral", `not used: ${UNUSED[result.unused]}`),
    ],
    [result.entered_by, result.accepted_by && small(`accepted by ${result.accepted_by}`)],
    session.writes &&
      el(
        "div.tools",
        button("Mend", () => mendResult(sensor, result, withdrew), {
          "aria-label": `Mend ${result.target} of ${sampleOf(result, sensor)}`,
        }),
      ),
  ]);
  return table(["Sample", "Target", "#Value", "State", "Entered by", ""], rows);
}

/** `time` is a sample's time, or its row's number, as the trend has it. */
export async function openResultAt(sensor, output, time) {
  const { labels } = await get(`sensors/${sensor.name}/labels`, {
    target: output.name,
    from: time,
    limit: 1,
  });
  if (labels.length && (!sensor.timed || labels[0].time === time)) mendResult(sensor, labels[0]);
}
