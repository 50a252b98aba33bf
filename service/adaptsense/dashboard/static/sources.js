// The files that a new sensor is made from. A source is one file, or one sheet of it, with options of its own.
import { upload } from "adaptsense/api.js";
import { readingSummary } from "adaptsense/columns.js";
import { bound, button, el, field, heading, notice, select } from "adaptsense/dom.js";
import { LABELS, complaint } from "adaptsense/wording.js";

let made = 0;

/** `edition` changes with its `file`. `memo` is its latest reading, which no page follows. */
export const newSource = (file, name, sheet = "") => ({
  id: ++made,
  edition: 0,
  file,
  name,
  title: sheet ? `${name}, sheet ${sheet}` : name,
  options: { sheet },
  memo: Vue.markRaw({}),
});

const bytesOf = async (file) => new Uint8Array(await file.arrayBuffer());

/** Whether a picked file is one that was added before: unchanged, or saved again, which makes that unreadable. */
async function isAgain(picked, file) {
  if (picked.name !== file.name) return false;
  const [known, fresh] = await Promise.all([bytesOf(file).catch(() => null), bytesOf(picked)]);
  return !known || (known.length === fresh.length && known.every((byte, at) => byte === fresh[at]));
}

/** A file that is added again keeps its place and its options. Another of the same name stands beside it. */
export async function addFile(sources, picked) {
  for (const { file } of sources) {
    if (!(await isAgain(picked, file))) continue;
    for (const own of sources.filter((source) => source.file === file))
      Object.assign(own, { file: picked, edition: own.edition + 1 });
    return;
  }
  let name = picked.name;
  for (let copy = 2; sources.some((source) => source.name === name); copy++)
    name = `${picked.name} (${copy})`;
  sources.push(newSource(picked, name));
}

/** Those that the user gave. A workbook keeps to the sheet that was read, whichever targets are chosen later. */
function optionsOf({ options, memo }) {
  const given = Object.entries({ ...options, sheet: options.sheet.trim() || memo.sheet || "" });
  const { lab, ...others } = Object.fromEntries(
    given.map(([key, text]) => [key, text.trim()]).filter(([, text]) => text),
  );
  return { ...others, ...(lab && { lab: lab === "lab" }) };
}

/** Gives `{source, options}` with a `preview` or a `problem`. The file is sent only if something has changed. */
export async function readSource(source, settings) {
  const [{ file, memo }, options] = [source, optionsOf(source)];
  const query = () => ({ settings: JSON.stringify({ ...settings, ...options, lab: undefined }) });
  const asked = () => `${source.edition} ${query().settings}`;
  try {
    if (memo.asked !== asked()) {
      const edition = source.edition;
      memo.preview = await upload("inspect", [file], { query: query(), body: file });
      memo.sheet ??= memo.preview.sheets[0];
      options.sheet ??= memo.sheet;
      memo.asked = edition === source.edition && asked();
    }
    return { source, options, preview: memo.preview };
  } catch (problem) {
    return { source, options, problem };
  }
}

export function refusal(problem, title = "The file cannot be read this way") {
  if (problem.status === 401)
    return notice("bad", "This key is unknown or revoked", "Sign out, and sign in with another.");
  return notice("bad", problem.status === 0 ? "The upload failed" : title, complaint(problem));
}

/** `reading` is of all files, and may not have this one yet. `changed` is called when they must be read again. */
export function sourceCard(source, sources, { files, lab, clock }, changed) {
  const own = files.find((each) => each.source === source);
  const remove = () => (sources.splice(sources.indexOf(source), 1), changed());
  function summary({ preview, options }) {
    // What one file lacks, another may have.
    const notes = preview.notes.filter(
      (note) => files.length < 2 || !/no results for|not in the table/.test(note),
    );
    const taken = sources.filter(({ file }) => file === source.file).map((each) => optionsOf(each).sheet);
    const offer = (sheet) =>
      button(
        `Also read the sheet ${sheet}`,
        () => (sources.push(newSource(source.file, source.name, sheet)), changed()),
      );
    return [
      readingSummary(preview, options.zone ?? clock ?? "UTC", notes, lab.includes(own)),
      el("div.toolbar", preview.sheets.filter((sheet) => !taken.includes(sheet)).map(offer)),
    ];
  }
  return el(
    "section.card",
    { "aria-label": source.title, key: source.id },
    heading(source.title, null, button("Remove", remove)),
    el(
      "div.stack",
      [!own ? el("p.hint", "Reading the file…") : own.problem ? refusal(own.problem) : summary(own)],
      optionFields(source, clock, changed),
    ),
  );
}

/** The options that settle an ambiguous file. An empty control leaves the matter to the reader. */
function optionFields({ options, memo }, clock, changed) {
  const text = (name, more, hint) =>
    field(
      LABELS[name],
      el("input", { placeholder: "Detect", ...more, ...bound(options, name), onchange: changed }),
      hint,
    );
  const menu = (name, ...choices) =>
    field(
      LABELS[name],
      select(
        LABELS[name],
        [["", "Detect"], ...choices],
        options[name] ?? "",
        (chosen) => ((options[name] = chosen), changed()),
      ),
    );
  return el(
    "div.fields.many",
    menu("lab", ["plant", "Plant rows"], ["lab", "Lab results"]),
    text("time", { list: "columns" }),
    text("zone", { placeholder: clock ?? "UTC", list: "zones" }, "Of times that have no offset"),
    menu("day_order", ["dmy", "Day first"], ["mdy", "Month first"], ["ymd", "Year first"]),
    menu("decimal", [".", "Point: 1,234.5"], [",", "Comma: 1.234,5"]),
    text("sheet", { placeholder: memo.sheet ?? "Detect" }),
    text("encoding", {}, "Such as cp1251"),
  );
}

const tagsOf = ({ preview }) => preview.columns.filter(({ role }) => role === "tag").map(({ name }) => name);
const hasResults = ({ preview }) => Object.values(preview.labels).some(Boolean);

/**
 * Of the files that were read, those with the plant's rows, oldest first, and the lab's. Unless the user says,
 * a file is the lab's if it lacks most tags of the largest, and has results or, before any has, far fewer rows.
 */
export function grouped(files) {
  const read = files.filter(({ preview }) => preview);
  const [largest] = read
    .filter(({ options }) => !options.lab)
    .sort((a, b) => b.preview.rows - a.preview.rows);
  function isLabs(file) {
    if ("lab" in file.options || file === largest) return Boolean(file.options.lab);
    const shared = tagsOf(largest).filter((name) => tagsOf(file).includes(name));
    if (shared.length > tagsOf(largest).length / 2) return false;
    if (!file.preview.rows) return true;
    return read.some(hasResults) ? hasResults(file) : file.preview.rows < largest.preview.rows / 2;
  }
  const plant = read.filter((file) => !isLabs(file));
  plant.sort((a, b) => (a.preview.first_time ?? "").localeCompare(b.preview.first_time ?? ""));
  return { plant, lab: read.filter(isLabs) };
}

/** One column as two files have it. Where their roles differ, a target comes first, and then the earlier file. */
function joined(first, second) {
  if (!first || (!first.count && second.count)) return second;
  if (first.role !== second.role) return second.role === "target" ? second : first;
  const ends = [first.range ?? [], second.range ?? []].flat();
  return {
    ...first,
    count: first.count && first.count + (second.count ?? 0),
    missing: first.missing + second.missing,
    bad: { ...second.bad, ...first.bad },
    range: first.range && [Math.min(...ends), Math.max(...ends)],
  };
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
  ])
    columns.set(column.name, joined(columns.get(column.name), column));
  return [...columns.values()];
}
