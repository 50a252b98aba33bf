// What the cards of the Settings page share.
import { menu } from "adaptsense/actions.js";
import { session } from "adaptsense/api.js";
import { change } from "adaptsense/changes.js";
import { button, el, heading, pairs, table } from "adaptsense/dom.js";

export const OPTIONAL = { required: false };

export const tagMenu = (label, sensor, chosen) => menu(label, pairs(sensor.tags ?? []), chosen ?? undefined);

/** Ask for `fields`, show the dry run of the `patch` that their texts make, and then send it. */
export const revise = (sensor, { title, text, fields, patch }) =>
  change(sensor, { title, text, fields, body: patch, verb: "Try it", tries: true });

/**
 * A setting's entries, each `{cells, name, removal}`, where `removal` is the patch that takes it away, or gives
 * that. `form` adds one, and is what `revise` takes.
 */
export function settingCard(sensor, { title, hint, headings, entries, form }) {
  function line({ cells, name, removal }) {
    const patch = typeof removal === "function" ? removal : () => removal;
    const remove = () => revise(sensor, { title: `Remove ${name}?`, patch });
    return [
      ...cells,
      session.operates && el("div.tools", button("Remove", remove, { "aria-label": `Remove ${name}` })),
    ];
  }
  const rows = entries.filter(Boolean).map(line);
  return el(
    "section.card",
    { "aria-label": title },
    heading(title, hint, session.operates && button(form.title, () => revise(sensor, form))),
    rows.length ? table([...headings, ""], rows) : el("p.hint", "None."),
  );
}
