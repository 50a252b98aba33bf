// What the user has chosen for a new sensor, what the service makes of it, and the call that sends it.
import { upload } from "adaptsense/api.js";
import { takenSettings } from "adaptsense/offers.js";
import { allColumns, grouped, readSource } from "adaptsense/sources.js";
import { typedCodes, typedSpan } from "adaptsense/typed.js";

/** Its `tags` are left to the reader, until the user wants a column that the reader left out. */
export const newDraft = () => ({
  sources: [],
  targets: [],
  ignore: [],
  tags: null,
  limits: new Map(),
  taken: new Map(), // of the settings that the files suggest
  plant: { zone: "", missing: "", running: "", label_delay: "", sample_points: "", quality: "" }, // as typed
});

export const NO_READING = { asked: null, files: [], plant: [], lab: [], columns: [], readable: false };

/** The sensor's settings that bear on how its files are read and paired. */
function settingsOf(draft) {
  const { targets, ignore, tags, plant } = draft;
  const given = (name, read = (text) => text) => (plant[name].trim() ? read(plant[name].trim()) : undefined);
  return {
    targets: [...targets],
    ignore: [...ignore],
    tags: tags && [...tags],
    zone: given("zone"),
    missing: given("missing", typedCodes),
    running: given("running"),
    quality: given("quality"),
    label_delay: given("label_delay", typedSpan),
    sample_points: given("sample_points", (point) =>
      Object.fromEntries(targets.map((name) => [name, point])),
    ),
    ...takenSettings(draft),
  };
}

/** A text that differs whenever the files would be read differently. */
export const questionOf = (draft) =>
  JSON.stringify([
    draft.sources.map(({ id, edition, options }) => [id, edition, options]),
    settingsOf(draft),
  ]);

/**
 * Read each file and, once there is a target, pair them. `clock` is the zone of the sensor and of every file
 * without its own: the one that the user gave, or else that of the first rows. It may be undefined.
 * While a file cannot be read, the `columns` stay as `before`, so that a role can be taken back.
 */
export async function readDraft(draft, before) {
  const [asked, settings, sources] = [questionOf(draft), settingsOf(draft), [...draft.sources]];
  const { targets, ignore, tags, missing, quality, sample_points, grade, lot } = settings;
  const forFiles = { targets, ignore, tags, missing, quality, sample_points, grade, lot };
  async function readIn(zone) {
    const files = [];
    for (const source of sources) files.push(await readSource(source, { ...forFiles, zone }));
    return { files, ...grouped(files) };
  }
  const guess = settings.zone ?? before.clock;
  let read = await readIn(guess);
  const clock = settings.zone ?? read.plant[0]?.options.zone;
  if (clock !== guess) read = await readIn(clock);
  const readable = sources.length > 0 && read.files.every(({ preview }) => preview);
  const columns = readable ? allColumns(read) : before.columns;
  const reading = { ...read, asked, settings, clock, readable, columns };
  if (!readable || !targets.length) return reading;
  return onboard(reading, { name: "draft" }, { dry_run: true }).then(
    (outlook) => ({ ...reading, outlook }),
    (misfit) => ({ ...reading, misfit }),
  );
}

/** Send the files as they were read, with `more` settings. */
export function onboard({ plant, lab, settings, clock }, more, query, headers) {
  const [body, sources] = [new FormData(), [...plant, ...lab].map(({ source }) => source)];
  const options = [
    ...plant.map((file) => file.options),
    ...lab.map((file) => ({ ...file.options, lab: true })),
  ];
  body.append("sensor", JSON.stringify({ ...settings, zone: clock, time: plant[0]?.options.time, ...more }));
  body.append("options", JSON.stringify(options));
  for (const { file, name } of sources) body.append("files", file, name);
  return upload(
    "onboard",
    sources.map(({ file }) => file),
    { query, body, headers },
  );
}
