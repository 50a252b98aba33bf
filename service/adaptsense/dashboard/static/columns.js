// How a file was read, from the reply of POST /v1/inspect.
import { el, notice, select, small, table } from "adaptsense/dom.js";
import { NONE, count, moment, number, range, sentence } from "adaptsense/format.js";
import { inPageWords } from "adaptsense/wording.js";

const LISTED = 5;

const ROLES = [
  ["tag", "Tag"],
  ["target", "Target"],
  ["left out", "Left out"],
];

export function listing(level, title, lines, ...after) {
  const more = lines.length > LISTED && `And ${lines.length - LISTED} more.`;
  return lines.length > 0 && notice(level, title, lines.slice(0, LISTED).map(inPageWords), more, after);
}

export function readingSummary(preview, zone, notes, isLabs) {
  const times =
    preview.first_time && `, from ${moment(preview.first_time, zone)} to ${moment(preview.last_time, zone)}`;
  const labels = Object.entries(preview.labels).map(
    ([target, found]) => `${count(found, "lab result")} for ${target}`,
  );
  const rejected = preview.rejected.map(({ row, column, reason }) =>
    [row && `Row ${row}`, column, reason].filter(Boolean).join(": "),
  );
  const stopped =
    preview.not_running > 0 && ` The plant is not running in ${count(preview.not_running, "row")}.`;
  return [
    el(
      "p",
      el(
        "strong",
        isLabs || (!preview.rows && preview.first_time) ? "Lab results" : count(preview.rows, "row"),
      ),
      ` of ${preview.shape} ${preview.form}${times || ", without times"}. `,
      labels.length > 0 && sentence(labels.join(", ")),
      stopped,
    ),
    listing("caution", "Rejected, and not stored", rejected),
    listing("neutral", "Notes", notes),
  ];
}

export function suspiciousColumns(suspicious) {
  const lines = suspicious.map(({ tag, reason }) => `${tag}: ${reason}`);
  return listing(
    "caution",
    "These columns may give the answer away",
    lines,
    "To ignore a column, set its role to Left out.",
  );
}

/** The controls change `draft`. A new role also calls `changed`, since the file must then be read again. */
export function columnTable(columns, draft, changed) {
  function setRole(name, role) {
    if (role === "tag" && ![...draft.targets, ...draft.ignore].includes(name)) {
      const chosen = (column) => [...draft.targets, ...draft.ignore].includes(column.name);
      draft.tags ??= columns
        .filter((column) => column.role === "tag" && !chosen(column))
        .map((column) => column.name);
    }
    for (const [list, holds] of [
      ["targets", "target"],
      ["ignore", "left out"],
      ["tags", "tag"],
    ]) {
      draft[list] &&= [...draft[list].filter((other) => other !== name), ...(role === holds ? [name] : [])];
    }
    changed();
  }
  function role({ name, role }) {
    if (!ROLES.some(([value]) => value === role)) return role;
    return select(`Role of ${name}`, ROLES, role, (chosen) => setRole(name, chosen));
  }
  function limits({ name, role, kind }) {
    if (role !== "target" || kind !== "numeric") return null;
    const typed = () => draft.limits.get(name) ?? ["", ""];
    const input = (end, index) => {
      const keep = (event) => draft.limits.set(name, typed().with(index, event.target.value));
      return el("input.limit", {
        value: typed()[index],
        inputmode: "decimal", // a field of type number drops a decimal comma
        placeholder: end,
        "aria-label": `${end} limit of ${name}`,
        oninput: keep,
      });
    };
    return el("div.tools", ["Low", "High"].map(input));
  }
  const rows = columns.map((column) => ({
    key: column.name,
    marked: column.role === "target",
    cells: [
      [el("strong", column.name), column.unit && el("span.hint", ` ${column.unit}`)],
      role(column),
      column.count?.toLocaleString("en") ?? NONE,
      column.range
        ? el("span.nowrap", range(column.range))
        : (column.samples ?? []).map((sample) => number(sample)).join(", "),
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
    column.why && inPageWords(column.why),
    column.missing > 0 && `${column.missing.toLocaleString("en")} missing`,
    column.frozen && `frozen for ${count(column.frozen, "row")}`,
    bad.length > 0 && `unreadable: ${bad.join(", ")}`,
  ].filter(Boolean);
}
