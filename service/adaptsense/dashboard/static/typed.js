// Numbers, times and lists as people type them. What can be read in two ways is refused, or asked about.
import { el, field, select } from "adaptsense/dom.js";
import { NUMBER, wallClock } from "adaptsense/format.js";

const GROUPED = /^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/; // as the pages print thousands
const DAY_MS = 86400000;

/** Reads 66,5 and 66.5 alike. */
export function typedNumber(text) {
  const typed = text.trim().replace("−", "-");
  const [asThousands, asDecimal] = [typed.replaceAll(",", ""), typed.replace(",", ".")];
  if (GROUPED.test(typed) && NUMBER.test(asDecimal))
    throw new Error(`${typed} may mean ${asThousands} or ${asDecimal}; type one of those`);
  const plain = GROUPED.test(typed) ? asThousands : asDecimal;
  if (!NUMBER.test(plain) || !Number.isFinite(Number(plain)))
    throw new Error(`“${typed}” is no number such as 66.5`);
  return Number(plain);
}

/** A limit that is left empty is open. */
export const typedLimit = (text) => (text.trim() ? typedNumber(text) : null);

/** A duration such as 3h, or a whole number of rows. */
export const typedSpan = (text) => (/^\d+$/.test(text) ? Number(text) : text);

/** Codes such as `-9999, -999`. A comma between two digits belongs to a number. */
export const typedCodes = (text) =>
  text
    .replaceAll("−", "-")
    .split(/;|,(?!\d)|(?<!\d),|(?<=\d)\s+(?=[-+]?\d)/)
    .map((code) => code.trim())
    .filter(Boolean);

/** The instants at which a zone's clocks showed this: two where they go back, and none where they skip. */
function instantsAt(clock, zone) {
  const naive = Date.parse(`${clock}Z`);
  if (Number.isNaN(naive)) return [];
  const shown = (instant) => Date.parse(`${wallClock(instant, zone).replace(" ", "T")}Z`);
  const tried = [naive - DAY_MS, naive + DAY_MS].map((near) => naive - (shown(near) - near));
  return [...new Set(tried)].filter((instant) => shown(instant) === naive);
}

/**
 * A field of `confirm` for a time on a zone's clocks. In a repeated hour it asks which of the two is meant.
 * Its text is the clock's reading and, after a space, 0 or 1 for that answer. `typedTime` reads it.
 */
export function timeInput(label, time, zone, { required = true, hint } = {}) {
  const first = time ? wallClock(time, zone).slice(0, 19).replace(" ", "T").replace(/:00$/, "") : "";
  const pass = Number(new Date(time) - instantsAt(first, zone)[0] >= 1000);
  function show(typed, name) {
    const [clock, chosen = ""] = typed[name].split(" ");
    const passes = [
      ["", "Choose"],
      ["0", "The first, before the clocks went back"],
      ["1", "The second, after they went back"],
    ];
    const oninput = (event) => (typed[name] = event.target.value);
    return [
      field(
        `${label} (${zone})`,
        el("input", { type: "datetime-local", step: 1, required, value: clock, oninput }),
        hint,
      ),
      instantsAt(clock, zone).length > 1 &&
        field(
          `${clock.slice(11)} came twice that night`,
          select(`Which ${clock.slice(11)}`, passes, chosen, (which) => (typed[name] = `${clock} ${which}`)),
        ),
    ];
  }
  return { value: first && `${first} ${pass}`, show };
}

/** As the API takes it. */
export function typedTime(text, zone) {
  const [clock, pass] = text.split(" ");
  const [instants, shown] = [instantsAt(clock, zone), clock.replace("T", " ")];
  if (!instants.length) throw new Error(`the clocks of ${zone} never showed ${shown}`);
  if (instants.length > 1 && !pass) throw new Error(`${shown} came twice; choose which is meant`);
  return new Date(instants[pass ?? 0]).toISOString();
}
