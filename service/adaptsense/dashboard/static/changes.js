// Changes to a sensor: each has a reason, names the revision that it was made from, and may need approval.
import { confirm, input } from "adaptsense/actions.js";
import { get, send, session } from "adaptsense/api.js";
import { badge, button, el, heading, notice } from "adaptsense/dom.js";
import { count, moment } from "adaptsense/format.js";
import { refresh } from "adaptsense/polling.js";
import { changeList } from "adaptsense/revisions.js";

const reasonField = () => input("Reason", "", { required: false, maxlength: 1000 });

/**
 * Ask, and send what `body` makes of the `fields`' texts, the sensor and the reason. With `tries`, its dry run
 * shows first. If someone else was quicker, the dialog keeps what was typed, and shows what they changed.
 */
export function change(sensor, { method = "PATCH", part = "", body, fields, text, tries, ...dialog }) {
  const path = `sensors/${sensor.name}`;
  async function request({ reason, ...values }, dry_run) {
    const query = { revision: sensor.revision, reason, dry_run };
    try {
      return await send(method, path + part, { body: body?.(values, sensor, reason), query });
    } catch (error) {
      const now = error.status === 409 ? await get(path) : sensor;
      if (now.revision === sensor.revision) throw error;
      const { revisions } = await get(`${path}/revisions`, { before: now.revision + 1 });
      error.shown = notice(
        "caution",
        "The sensor was changed meanwhile",
        revisions
          .filter((each) => each.revision > sensor.revision)
          .map((each) => [`${each.actor}: ${each.reason}`, changeList(each.changes)]),
        "Nothing of yours was saved. If you still want it, press the button again.",
      );
      sensor = now;
      throw error;
    }
  }
  confirm({
    ...dialog,
    text: [text, sensor.approval && " This only proposes it: another admin key must approve."],
    fields: { ...fields, reason: reasonField() },
    preview: tries && (async (values) => effects(await request(values, true))),
    act: async (values) => (await request(values), refresh()),
  });
}

function effects({ changes, rebuilds, tags, rows, labels, notes }) {
  if (!Object.keys(changes).length) return notice("neutral", "This changes nothing");
  return notice(
    "neutral",
    "What this would do",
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
    notes,
    "No reading is rewritten, so you can change it back.",
  );
}

export const pendingProposals = async ({ name, proposals }) =>
  proposals.length ? (await get(`sensors/${name}/proposals`, { status: "pending" })).proposals : [];

export function proposalCards(sensor, proposals) {
  const path = `sensors/${sensor.name}/proposals`;
  return proposals.map(({ proposal, actor, time, reason, outdated, dry_run }) => {
    const own = actor === `${session.who.name} (key ${session.who.id})`;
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
      changeList(dry_run.changes, Infinity),
      effects(dry_run),
    );
  });
}
