// The settings that a new sensor's files suggest. None is taken unless the user ticks it.
import { bound, el, field } from "adaptsense/dom.js";

const OFFERS = {
  grade: {
    label: ({ column }) => `${column} names the grade`,
    gain: "Models, limits and errors then go by grade.",
    value: ({ column }) => column,
  },
  lot: {
    label: ({ column }) => `${column} names the lot`,
    gain: "Models then see each lot's age and totals.",
    value: ({ column }) => column,
  },
  analysers: {
    label: ({ column, target }) => `${column} is an analyser of ${target}`,
    gain: "Models then learn from its many values, and the lab corrects it.",
    value: ({ column, target }, others) => ({ ...others, [target]: { tag: column } }),
  },
  sample_window: {
    label: () => "Samples are not drawn at their logged time",
    gain: "Models then allow for the unknown time.",
    value: ({ early, late }) =>
      (early + late).trim()
        ? { early: early.trim() || undefined, late: late.trim() || undefined }
        : undefined,
  },
};

/** What only one offer can be taken for. */
const placeOf = ({ setting, target }) => (setting === "analysers" ? `${setting} ${target}` : setting);
const keyOf = (offer) =>
  offer.setting === "sample_window" ? offer.setting : `${placeOf(offer)} ${offer.column}`;

/** The settings for the offers that were taken, as far as the targets still have a use for them. */
export function takenSettings({ taken, targets }) {
  const settings = {};
  for (const offer of taken.values()) {
    if (offer.setting !== "analysers" || targets.includes(offer.target))
      settings[offer.setting] = OFFERS[offer.setting].value(offer, settings[offer.setting]);
  }
  return settings;
}

/** An offer that was taken stays on the list, although its column then no longer looks like a tag. */
export function offerList(suggested, draft, changed) {
  const offers = new Map([...suggested, ...draft.taken.values()].map((offer) => [keyOf(offer), offer]));
  function line([key, offer]) {
    const { label, gain } = OFFERS[offer.setting];
    const checked = draft.taken.get(placeOf(offer)) === offer;
    function onchange(event) {
      if (event.target.checked) draft.taken.set(placeOf(offer), { early: "", late: "", ...offer });
      else draft.taken.delete(placeOf(offer));
      changed();
    }
    const side = (title, end) =>
      field(title, el("input", { placeholder: "Such as 90min", ...bound(offer, end), onchange: changed }));
    return el(
      "div.stack",
      { key },
      el(
        "label.offer",
        el("input", { type: "checkbox", checked, onchange }),
        el("span", el("strong", label(offer)), el("small", `${offer.reason} ${gain}`)),
      ),
      checked &&
        offer.setting === "sample_window" &&
        el("div.fields", side("At most this early", "early"), side("At most this late", "late")),
    );
  }
  const lines = [...offers].sort(([a], [b]) => a.localeCompare(b)).map(line);
  return lines.length > 0 && el("div.stack", el("h3", "The files suggest"), lines);
}
