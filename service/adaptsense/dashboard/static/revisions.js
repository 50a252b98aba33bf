// Who changed which setting, when and why.
import { el, small, table } from "adaptsense/dom.js";
import { moment } from "adaptsense/format.js";

export function changeList(changes, longest = 240) {
  const cut = (json) => (json.length > longest ? `${json.slice(0, longest)}…` : json);
  const code = (value) => el("code", cut(JSON.stringify(value)));
  return Object.entries(changes).map(([setting, { from, to }]) =>
    el("div", el("strong", setting), " from ", code(from), " to ", code(to)),
  );
}

export function revisionTable(revisions, sensor) {
  const rows = revisions.map((each) => [
    each.revision,
    el("span.nowrap", moment(each.time, sensor.zone)),
    [
      each.actor,
      each.approved_by &&
        small(`approved by ${each.approved_by}, a key made by ${each.approving_key_made_by ?? "unknown"}`),
    ],
    each.revision === 1 ? "The sensor was made." : changeList(each.changes),
    each.reason,
  ]);
  return table(["#Revision", "When", "By", "Change", "Reason"], rows);
}
