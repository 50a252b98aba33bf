// Changes to a sensor: each has a reason, names the revision that it was made from, and may need approval.
import { confirm, input } from "adaptsense/actions.js";
import { get, send, session } from "adaptsense/api.js";
import { badge, button, el, heading, notice } from "adaptsense/dom.js";
import { count, moment, when } from "adaptsense/format.js";
import { refresh } from "adaptsense/polling.js";
import { changeList, without } from "adaptsense/revisions.js";
import { inPageWords } from "adaptsense/wording.js";

const reasonField = () => input("Reason", "", { required: false, maxlength: 1000 });

const isOwn = (actor) => actor === `${session.who.name} (key ${session.who.id})`;

/** Whether this key has made a revision or a proposal since the sensor was loaded. */
async function changedByUs(sensor) {
  const path = `sensors/${sensor.name}`;
  const [{ revisions }, { proposals }] = await Promise.all([
    get(`${path}/revisions`),
    get(`${path}/proposals`, { status: "pending" }),
  ]);
  return [
    ...revisions.filter(({ revision }) => revision > sensor.revision),
    ...proposals.filter(({ proposal }) => !sensor.proposals.includes(proposal)),
  ].some(({ actor }) => isOwn(actor));
}

/**
 * Ask, and send what `body` makes of the `fields`' texts, the sensor and the reason. With `tries`, its dry run
 * shows first. If someone else was quicker, the dialog keeps what was typed, and shows what they changed.
 * A change whose reply was lost is not made again.
 */
export function change(sensor, { method = "PATCH", part = "", body, fields, text, tries, ...dialog }) {
  const path = `sensors/${sensor.name}`;
  let unanswered = null; // the texts of a change that may have been made
  /** Gives null if the change turns out to be made already. */
  async function request({ reason, ...values }, dry_run) {
    if (unanswered === JSON.stringify(values) && (await changedByUs(sensor))) return null;
    const query = { revision: sensor.revision, reason, dry_run };
    try {
      return await send(method, path + part, { body: body?.(values, sensor, reason), query });
    } catch (error) {
      if (!dry_run && (error.status === 0 || error.status >= 500)) unanswered = JSON.stringify(values);
      const now = error.status === 409 ? await get(path) : sensor;
      if (now.revision === sensor.revision) throw error;
      const { revisions } = await get(`${path}/revisions`, { before: now.revision + 1 });
      error.shown = notice(
        "caution",
        "The sensor was changed meanwhile",
        revisions
          .filter((each) => each.revision > sensor.revision)
          .map((each) => el("span", `${each.actor}: ${each.reason}`, changeList(each.changes, now))),
        "What is typed here was not saved. If you still want it, press the button again.",
      );
      sensor = now;
      throw error;
    }
  }
  async function preview(values) {
    const found = await request(values, true);
    return found && effects(found, sensor);
  }
  confirm({
    ...dialog,
    text: [text, sensor.approval && "This only proposes it: another admin key must approve."]
      .filter(Boolean)
      .join(" "),
    fields: { ...fields, reason: reasonField() },
    preview: tries && preview,
    act: async (values) => (await request(values), refresh()),
  });
}

function effects({ changes, rebuilds, tags, rows, labels, notes }, sensor) {
  if (!Object.keys(changes).length) return notice("neutral", "This changes nothing");
  const summary = notice(
    "neutral",
    "What this would do",
    changeList(changes, sensor),
    Object.entries(labels).map(
      ([target, { before, after }]) =>
        before !== after &&
        `${target} would have ${count(after, "label")}, from ${before.toLocaleString("en")}.`,
    ),
    rows?.changed > 0 &&
      `Models would see ${count(rows.changed, "row")} of ${rows.total.toLocaleString("en")} differently.`,
    tags.added.length > 0 && `New tags: ${tags.added.join(", ")}.`,
    tags.removed.length > 0 && `No longer tags: ${tags.removed.join(", ")}.`,
    rebuilds
      ? "The models would be rebuilt, and predictions go on meanwhile."
      : "No model has to be rebuilt.",
    notes.map(inPageWords),
    "No reading is rewritten, so you can change it back.",
  );
  const added = without(changes.exclude?.to, changes.exclude?.from);
  return [added.map((period) => liveWarning(period, sensor)), summary];
}

/** An exclusion that reaches past the newest row takes the readings from live predictions too. */
function liveWarning({ to, tags }, sensor) {
  const [newest, lost] = [sensor.span?.[1], tags?.filter((name) => !sensor.targets.includes(name))];
  if ((to && newest && new Date(to) <= new Date(newest)) || lost?.length === 0) return null;
  const reach = `The period reaches past the newest row, ${to ? `up to ${when(to, sensor)}` : "and has no end"}.`;
  return lost
    ? notice(
        "caution",
        "Live values may turn uncertain or bad",
        `${reach} Within it, they lack ${lost.join(", ")}.`,
      )
    : notice(
        "caution",
        "Live values will be bad",
        `${reach} Within it, every prediction has the quality bad.`,
      );
}

export const pendingProposals = async ({ name, proposals }) =>
  proposals.length ? (await get(`sensors/${name}/proposals`, { status: "pending" })).proposals : [];

export function proposalCards(sensor, proposals) {
  const path = `sensors/${sensor.name}/proposals`;
  return proposals.map(({ proposal, actor, time, reason, outdated, dry_run }) => {
    const own = isOwn(actor);
    const decide = (verb, action) =>
      button(verb, () =>
        confirm({
          title: `${verb} proposal ${proposal}?`,
          verb,
          fields: { reason: reasonField() },
          act: async (query) => (await send("POST", `${path}/${proposal}/${action}`, { query }), refresh()),
        }),
      );
    return el(
      "section.card.stack",
      { "aria-label": `Proposal ${proposal}`, key: proposal },
      heading(
        `Proposal ${proposal}`,
        `By ${actor}, ${moment(time, sensor.zone)}. ${reason}`,
        badge("caution", outdated ? "overtaken by a later change" : "waits for another admin key"),
        session.operates && !own && !outdated && decide("Approve", "approve"),
        session.operates && decide(own ? "Withdraw" : "Reject", "reject"),
      ),
      effects(dry_run, sensor),
    );
  });
}
