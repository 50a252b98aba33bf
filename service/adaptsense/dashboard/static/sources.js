// The files that a new sensor is made from. Each is read with options of its own.
import { upload } from "adaptsense/api.js";
import { readingSummary } from "adaptsense/columns.js";
import { el, field, fill, heading, notice, select } from "adaptsense/dom.js";
import { sentence } from "adaptsense/format.js";

/** One file, or one sheet of it. `page` has `changed()`, `remove(source)` and `addSheet(file, sheet)`. */
export function newSource(file, page, sheet = "") {
  const options = readingOptions(page.changed, sheet);
  const [summary, sheets] = [el("div.stack"), el("div.toolbar")];
  fill(summary, el("p.hint", "Reading the file…"));
  const remove = el("button", { type: "button", onclick: () => page.remove(source) }, "Remove");
  const title = sheet ? `${file.name}, sheet ${sheet}` : file.name;
  let asked = null;
  const source = {
    file,
    preview: null,
    options: options.values,
    node: el(
      "section.card",
      { "aria-label": title },
      heading(title, null, remove),
      el("div.stack", summary, sheets, options.node),
    ),
    /** Reads it by the sensor's settings, unless those and its options are as they were. */
    async read(settings) {
      const query = { settings: JSON.stringify({ ...settings, ...options.values() }) };
      if (query.settings === asked) return;
      try {
        source.preview = await upload("inspect", [file], { query, body: file });
        source.problem = null;
        options.know(source.preview);
        asked = query.settings;
      } catch (error) {
        [source.preview, source.problem, asked] = [null, error, null];
      }
    },
    show(others) {
      const { preview, problem } = source;
      if (!preview) return fill(summary, problem && refusal(problem));
      // What one file lacks, another may have.
      const notes = preview.notes.filter(
        (note) => !others.length || !/no results for|not in the table/.test(note),
      );
      fill(summary, readingSummary(preview, options.values().zone ?? "UTC", notes));
      const taken = [source, ...others]
        .filter((each) => each.file === file)
        .map((each) => each.options().sheet);
      const offer = (name) =>
        el(
          "button",
          { type: "button", onclick: () => page.addSheet(file, name) },
          `Also read the sheet ${name}`,
        );
      fill(sheets, preview.sheets.filter((name) => !taken.includes(name)).map(offer));
    },
  };
  return source;
}

export function refusal(problem, title = "The file cannot be read this way") {
  if (problem.status === 401)
    return notice("bad", "This key is unknown or revoked", "Sign out, and sign in with another.");
  return notice("bad", problem.status ? title : "The upload failed", sentence(problem.message));
}

/** The options that settle an ambiguous file. An empty control leaves the matter to the reader. */
function readingOptions(changed, sheet) {
  const text = (attributes) => el("input", { onchange: changed, ...attributes });
  const menu = (label, ...options) => select(label, [["", "Detect"], ...options], "", changed);
  const controls = {
    time: ["Time column", text({ placeholder: "Detect", list: "columns" })],
    zone: ["Time zone", text({ placeholder: "UTC", list: "zones" }), "Of times that have no offset"],
    day_order: [
      "Day order",
      menu("Day order", ["dmy", "Day first"], ["mdy", "Month first"], ["ymd", "Year first"]),
    ],
    decimal: ["Decimal mark", menu("Decimal mark", [".", "Point: 1,234.5"], [",", "Comma: 1.234,5"])],
    sheet: ["Worksheet", text({ placeholder: "Detect", value: sheet })],
    encoding: ["Encoding", text({ placeholder: "Detect" }), "Such as cp1251"],
  };
  return {
    node: el(
      "div.fields.many",
      Object.values(controls).map((parts) => field(...parts)),
    ),
    /** Keeps to the sheet that was read, whichever targets are chosen later. */
    know(preview) {
      controls.sheet[1].value ||= preview.sheets[0] ?? "";
    },
    values() {
      const given = Object.entries(controls).map(([key, [, control]]) => [key, control.value.trim()]);
      return Object.fromEntries(given.filter(([, value]) => value));
    },
  };
}

const tagsOf = ({ preview }) => preview.columns.filter(({ role }) => role === "tag").map(({ name }) => name);

/** The files with the plant's rows, oldest first; and the lab's, which share no tag with the largest. */
export function ordered(sources) {
  const [largest] = sources.toSorted((a, b) => b.preview.rows - a.preview.rows);
  const tags = new Set(tagsOf(largest));
  const plant = sources.filter((each) => each === largest || tagsOf(each).some((name) => tags.has(name)));
  plant.sort((a, b) => (a.preview.first_time ?? "").localeCompare(b.preview.first_time ?? ""));
  return { plant, lab: sources.filter((each) => !plant.includes(each)) };
}

/** Every file's columns, each name once. A lab's column is a target or else left out. */
export function allColumns({ plant, lab }) {
  const ofLab = (column) =>
    column.role === "tag"
      ? { ...column, role: "left out", why: "it is a lab result that is no target" }
      : column;
  const columns = new Map();
  for (const column of [
    ...plant.flatMap(({ preview }) => preview.columns),
    ...lab.flatMap(({ preview }) => preview.columns.map(ofLab)),
  ]) {
    if (!(columns.get(column.name)?.count >= (column.count ?? 0))) columns.set(column.name, column);
  }
  return [...columns.values()];
}
