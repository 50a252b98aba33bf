// The cards of the settings that are about a target: its limits, its samples, and how it is predicted.
import { input, menu } from "adaptsense/actions.js";
import { el, pairs } from "adaptsense/dom.js";
import { count, entry, limitsFor, outputsOf, range } from "adaptsense/format.js";
import { lasting } from "adaptsense/revisions.js";
import { OPTIONAL, settingCard, tagMenu } from "adaptsense/setting_card.js";
import { typedLimit, typedSpan } from "adaptsense/typed.js";

export function limitCard(sensor, output) {
  const targets = outputsOf({ ...sensor, task: "regress" }); // a classifier's targets have limits too
  function standing({ target, grade }) {
    const own = targets.find(({ name }) => name === target);
    const [low, high] = limitsFor(own, grade || null).map((end) => String(end ?? ""));
    return { low, high };
  }
  const target = output.numeric ? output.name : sensor.targets[0];
  const { low, high } = standing({ target });
  const gradeField = input("Grade", "", OPTIONAL, "Empty for all that have no limits of their own");
  const of = (grade, limits) => (grade ? { grade_limits: { [grade]: limits } } : { limits });
  return settingCard(sensor, {
    title: "Limits",
    hint: "They give the states low, normal and high.",
    headings: ["Target", ...(sensor.grade ? ["Grade"] : []), "Normal"],
    entries: [...Object.entries(sensor.grade_limits), ["", sensor.limits]].flatMap(([grade, limits]) =>
      Object.entries(limits).map(([name, ends]) => ({
        cells: [name, ...(sensor.grade ? [grade || el("span.hint", "any other")] : []), range(ends)],
        name: `the limits of ${name}${grade && ` for ${grade}`}`,
        removal: of(grade, { [name]: null }),
      })),
    ),
    form: {
      title: "Set limits",
      fields: {
        target: { ...menu("Target", pairs(sensor.targets), target), sets: standing },
        ...(sensor.grade && { grade: { ...gradeField, sets: standing } }),
        low: input("Low limit", low, OPTIONAL),
        high: input("High limit", high, OPTIONAL, "Leave one of the two empty for a one-sided limit"),
      },
      patch: (typed) => of(typed.grade, { [typed.target]: [typed.low, typed.high].map(typedLimit) }),
    },
  });
}

export function signCard(sensor, output) {
  if (!output.numeric) return null;
  const words = { "+": "raises it", "-": "lowers it" };
  const patch = ({ tag, sign }) => ({ signs: { [output.name]: { [tag]: sign } } });
  return settingCard(sensor, {
    title: "Signs",
    hint: `What you know of a tag's effect on ${output.name}. No model will contradict it.`,
    headings: ["Tag", "More of it"],
    entries: Object.entries(entry(sensor.signs, output.name) ?? {}).map(([tag, sign]) => ({
      cells: [tag, words[sign]],
      name: `the sign of ${tag}`,
      removal: patch({ tag, sign: null }),
    })),
    form: {
      title: "Add a sign",
      fields: {
        tag: tagMenu("Tag", sensor),
        sign: menu(`More of it, for ${output.name}`, Object.entries(words)),
      },
      patch,
    },
  });
}

export function scaleCard(sensor, output) {
  const words = { log: "logarithmic", linear: "linear" };
  const patch = ({ name, scale }) => ({ scale: { [name]: scale } });
  const names = [...(output.numeric ? sensor.targets : []), ...(sensor.tags ?? [])];
  const found = output.log ? ` The served version learns the logarithm of ${output.name}.` : "";
  return settingCard(sensor, {
    title: "Scales",
    hint: `Models find out what to learn by its logarithm, unless you say.${found}`,
    headings: ["Target or tag", "Scale"],
    entries: Object.entries(sensor.scale).map(([name, scale]) => ({
      cells: [name, words[scale]],
      name: `the scale of ${name}`,
      removal: patch({ name, scale: null }),
    })),
    form: {
      title: "Set a scale",
      fields: {
        name: menu("Of", pairs(names), output.numeric ? output.name : names[0]),
        scale: menu("Scale", Object.entries(words)),
      },
      patch,
    },
  });
}

export function analyserCard(sensor, output) {
  if (!output.numeric) return null;
  const own = entry(sensor.analysers, output.name);
  const delayOf = ({ tag }) => ({ delay: (tag === own?.tag && lasting(own.delay)) || "" });
  return settingCard(sensor, {
    title: "Analysers",
    hint: "Models learn from an analyser's many values, and the lab corrects it.",
    headings: ["Target", "Tag", "Delay"],
    entries: Object.entries(sensor.analysers).map(([target, { tag, delay }]) => ({
      cells: [target, tag, lasting(delay) ?? "found"],
      name: `the analyser of ${target}`,
      removal: { analysers: { [target]: null } },
    })),
    form: {
      title: "Name an analyser",
      fields: {
        tag: { ...tagMenu(`The analyser of ${output.name}`, sensor, own?.tag), sets: delayOf },
        delay: input("Delay", lasting(own?.delay), OPTIONAL, "Such as 30min. Left empty, it is found"),
      },
      patch: ({ tag, delay }) => ({ analysers: { [output.name]: { tag, delay: delay || null } } }),
    },
  });
}

export function windowCard(sensor, output) {
  if (!output.numeric || sensor.timed === false) return null;
  const given = sensor.sample_window;
  const side = (end) => input(`At most this ${end}`, lasting(given?.[end]), OPTIONAL, "Such as 90min");
  return settingCard(sensor, {
    title: "Sample window",
    hint: "How far from its logged time a sample may be drawn.",
    headings: ["Early", "Late"],
    entries: [
      given && {
        cells: [given.early, given.late].map(lasting),
        name: "the window",
        removal: { sample_window: null },
      },
    ],
    form: {
      title: "Set the window",
      fields: { early: side("early"), late: side("late") },
      patch: ({ early, late }) => ({ sample_window: { early: early || null, late: late || null } }),
    },
  });
}

/** For a setting that is a time, or a number of rows. */
const spanCard = (setting, title, name, label, hint) => (sensor, output) => {
  if (!output.numeric) return null;
  const given = sensor[setting];
  const inRows = typeof given === "number";
  const example = sensor.timed ? "Such as 30min" : "A number of rows";
  return settingCard(sensor, {
    title,
    hint,
    headings: [label],
    entries: [
      given && { cells: [inRows ? count(given, "row") : lasting(given)], name, removal: { [setting]: null } },
    ],
    form: {
      title: `Set ${name}`,
      fields: { span: input(label, inRows ? given : lasting(given), {}, example) },
      patch: ({ span }) => ({ [setting]: typedSpan(span) }),
    },
  });
};

export const rampCard = spanCard(
  "ramp",
  "Ramp",
  "the ramp",
  "Over",
  "Spreads the step from a new bias or version. Moves of the plant pass at once.",
);

export const warningCard = spanCard(
  "warn_ahead",
  "Early warning",
  "the warning",
  "Ahead",
  "The verdict and the alerts warn when the forecast passes a limit within this time.",
);
