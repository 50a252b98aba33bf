// Who changed which setting, and when.
import { el, table } from "adaptsense/dom.js";
import { moment } from "adaptsense/format.js";

const LONGEST = 240;
const text = (value) =>
  ((json) => (json.length > LONGEST ? `${json.slice(0, LONGEST)}…` : json))(JSON.stringify(value));

export function revisionTable(revisions, sensor) {
  const change = ([setting, { from, to }]) =>
    el("div", el("strong", setting), " from ", el("code", text(from)), " to ", el("code", text(to)));
  const rows = revisions.map(({ revision, time, actor, changes }) => [
    revision,
    el("span.nowrap", moment(time, sensor.zone)),
    actor,
    revision === 1 ? "The sensor was made." : Object.entries(changes).map(change),
  ]);
  return table(["#Revision", "When", "By", "Change"], rows);
}
