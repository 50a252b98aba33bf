// How a file was read, from the reply of POST /v1/inspect.
import { el, notice, select, small, table } from "./dom.js";
import { NONE, count, moment, number, range, sentence } from "./format.js";

const LISTED = 5;

export function readingSummary(preview, zone) {
  const times =
    preview.first_time && `, from ${moment(preview.first_time, zone)} to ${moment(preview.last_time, zone)}`;
  const labels = Object.entries(preview.labels).map(
    ([target, found]) => `${count(found, "lab result")} for ${target}`,
  );
  const rejected = preview.rejected.map(({ row, column, reason }) =>
    [row && `Row ${row}`, column, reason].filter(Boolean).join(": "),
  );
  const suspicious = preview.suspicious.map(({ tag, reason }) => `${tag}: ${reason}`);
  const listing = (level, title, lines) =>
    lines.length > 0 &&
    notice(
      level,
      title,
      lines.slice(0, LISTED),
      lines.length > LISTED && `And ${lines.length - LISTED} more.`,
    );
  return [
    el(
      "p",
      el("strong", count(preview.rows, "row")),
      ` of ${preview.shape} ${preview.form}${times || ", without times"}. `,
      labels.length > 0 && sentence(labels.join(", ")),
    ),
    listing("caution", "These columns may give the answer away", suspicious),
    listing("caution", "Rejected, and not stored", rejected),
    listing("neutral", "Notes", preview.notes),
  ];
}

/** `draft` holds the user's `targets`, `ignore` and `limits`, which the controls change before they call `changed`. */
export function columnTable(preview, draft, changed) {
  function setRole(name, role) {
    for (const [list, holds] of [
      ["targets", "target"],
      ["ignore", "left out"],
    ]) {
      draft[list] = [...draft[list].filter((other) => other !== name), ...(role === holds ? [name] : [])];
    }
    changed();
  }
  function role({ name, role }) {
    if (!["tag", "target", "left out"].includes(role)) return role;
    const byReader = role === "left out" && !draft.ignore.includes(name);
    const options = [
      [byReader ? "" : "tag", byReader ? "Left out" : "Tag"],
      ["target", "Target"],
      ...(byReader ? [] : [["left out", "Left out"]]),
    ];
    return select(`Role of ${name}`, options, byReader ? "" : role, (chosen) => setRole(name, chosen));
  }
  function limits({ name, role, kind }) {
    if (role !== "target" || kind !== "numeric") return null;
    if (!draft.limits.has(name)) draft.limits.set(name, ["", ""]);
    const input = (end, index) => {
      const keep = (event) => (draft.limits.get(name)[index] = event.target.value);
      const node = el("input.limit", {
        type: "number",
        step: "any",
        placeholder: end,
        "aria-label": `${end} limit of ${name}`,
        oninput: keep,
      });
      node.value = draft.limits.get(name)[index];
      return node;
    };
    return el("div.tools", ["Low", "High"].map(input));
  }
  const rows = preview.columns.map((column) => ({
    marked: column.role === "target",
    cells: [
      [el("strong", column.name), column.unit && el("span.hint", ` ${column.unit}`)],
      role(column),
      column.count?.toLocaleString("en") ?? NONE,
      column.range ? range(column.range) : (column.samples ?? []).map((sample) => number(sample)).join(", "),
      [limits(column), remarks(column).map((remark) => small(remark))],
    ],
  }));
  return table(["Column", "Role", "#Readings", "Values", "Limits and remarks"], rows);
}

function remarks(column) {
  const bad = Object.entries(column.bad)
    .slice(0, LISTED)
    .map(([text, times]) => `${text} (${times}×)`);
  return [
    column.why,
    column.missing > 0 && `${column.missing.toLocaleString("en")} missing`,
    column.frozen && `frozen for ${count(column.frozen, "row")}`,
    bad.length > 0 && `unreadable: ${bad.join(", ")}`,
  ].filter(Boolean);
}
