// The cards of the settings that are about the plant: its tags, what it makes, and who may change things.
import { input } from "adaptsense/actions.js";
import { el } from "adaptsense/dom.js";
import { settingCard, tagMenu } from "adaptsense/setting_card.js";

const asTyped = (texts) => texts;

export function formulaCard(sensor) {
  const patch = ({ tag, formula }) => ({ formulas: { [tag]: formula } });
  return settingCard(sensor, {
    title: "Calculated tags",
    hint: "Ratios and other things that you know to matter.",
    headings: ["Name", "Formula"],
    entries: Object.entries(sensor.formulas).map(([tag, formula]) => ({
      cells: [tag, el("code", formula)],
      name: tag,
      removal: patch({ tag, formula: null }),
    })),
    form: {
      title: "Add a formula",
      fields: {
        tag: input("Name", "", {}, "Give a calculated tag's name again to change it"),
        formula: input("Formula", "", {}, "Such as FC102 / FC101"),
      },
      patch,
    },
  });
}

export function aliasCard(sensor) {
  const patch = ({ alias, tag }) => ({ aliases: { [alias]: tag } });
  return settingCard(sensor, {
    title: "Renamed tags",
    hint: "A column that comes under a new name.",
    headings: ["New name", "Tag"],
    entries: Object.entries(sensor.aliases).map(([alias, tag]) => ({
      cells: [alias, tag],
      name: `the alias ${alias}`,
      removal: patch({ alias, tag: null }),
    })),
    form: {
      title: "Add an alias",
      fields: { alias: input("New name", ""), tag: tagMenu("Is the tag", sensor) },
      patch,
    },
  });
}

export function gradeCard(sensor) {
  const name = Object.keys(sensor.grade_limits).length ? "the grade, and the limits by grade" : "the grade";
  return settingCard(sensor, {
    title: "Grade",
    hint: "The tag that names the product being made. Models, limits and errors then go by grade.",
    headings: ["Tag"],
    entries: [sensor.grade && { cells: [sensor.grade], name, removal: { grade: null, grade_limits: null } }],
    form: {
      title: "Name the grade",
      fields: { grade: tagMenu("Tag", sensor, sensor.grade) },
      patch: asTyped,
    },
  });
}

export const lotCard = (sensor) =>
  settingCard(sensor, {
    title: "Lot",
    hint: "The column that names the lot, in a batch process. Models then see each lot's age and totals.",
    headings: ["Column"],
    entries: [sensor.lot && { cells: [sensor.lot], name: "the lot", removal: { lot: null } }],
    form: { title: "Name the lot", fields: { lot: input("Column", sensor.lot) }, patch: asTyped },
  });

export const areaCard = (sensor) =>
  settingCard(sensor, {
    title: "Area",
    hint: "The part of the site. The Overview can be filtered by it.",
    headings: ["Area"],
    entries: [sensor.area && { cells: [sensor.area], name: "the area", removal: { area: null } }],
    form: { title: "Set the area", fields: { area: input("Area", sensor.area) }, patch: asTyped },
  });

export const approvalCard = (sensor) =>
  settingCard(sensor, {
    title: "Approval",
    hint: "With it, a change to the settings or the pin waits for a second admin key.",
    headings: ["Changes need"],
    entries: [
      sensor.approval && {
        cells: ["A second admin key"],
        name: "the need for approval",
        removal: { approval: false },
      },
    ],
    form: { title: "Require approval", patch: () => ({ approval: true }) },
  });
