// What made the served value differ between two moments.
import { get } from "adaptsense/api.js";
import { button, component, el, empty, heading, ref, table, watch } from "adaptsense/dom.js";
import { entry, positionIn, precise, sentence, signed, when } from "adaptsense/format.js";
import { fed } from "adaptsense/polling.js";
import { tagsChart } from "adaptsense/tags.js";

const [LISTED, DRAWN] = [8, 4];

export const WhyCard = component(["sensor", "output", "from", "to", "close"], (props) => {
  const node = ref(null);
  const why = fed(
    () => [props.output.name, props.from, props.to],
    () => null,
    () => load({ ...props }),
  );
  const reveal = () => node.value?.scrollIntoView({ block: "nearest" });
  watch(() => [node.value, why.value, why.problem], reveal, { flush: "post" });
  function shown() {
    if (!why.value) return [null, empty(why.problem ? sentence(why.problem.message) : "Loading…")];
    if (!why.value.moved) return [null, empty("No value was served at one of those moments.")];
    return explanation(props, why.value);
  }
  return () => {
    const [hint, ...body] = shown();
    return el(
      "section.card",
      { ref: node, "aria-label": "Why it moved" },
      heading("Why it moved", hint, button("Close", props.close)),
      body,
    );
  };
});

/** What was `found` for all targets, how this one `moved`, and the `trends` of the tags that moved it most. */
async function load({ sensor, output, from, to }) {
  const found = await get(`sensors/${sensor.name}/difference`, { from, to });
  const moved = entry(found.targets, output.name);
  const tag = ranked(moved?.tags ?? {})
    .slice(0, DRAWN)
    .map(([name]) => name);
  if (!tag.length) return { found, moved };
  const [start, end] = [found.from, found.to].map((time) => new Date(time).getTime());
  // A tag acts after its dead time, so show what came before too.
  const [first, last] = [start - (end - start) / 2, end + (end - start) / 10 + 1].map(positionIn(sensor));
  const trends = await get(`sensors/${sensor.name}/tags/series`, { tag, from: first, to: last });
  return { found, moved, trends };
}

// The reply's order is lost for tags that are named by numbers.
const ranked = (parts) => Object.entries(parts).sort(([, a], [, b]) => Math.abs(b) - Math.abs(a));

function explanation({ sensor, output }, { found, moved, trends }) {
  const change = moved.to - moved.from;
  const ends = ["from", "to"].map(
    (end) => `${precise(moved[end], Math.abs(change))} at ${when(found[end], sensor)}`,
  );
  const size = `${signed(change)} ${output.unit ?? ""}`.trim();
  const hint = `${output.name} went from ${ends.join(" to ")}: ${size}. The tags' parts are by version ${found.version} of ${found.strategy}.`;
  const tags = ranked(moved.tags);
  const others = tags.slice(LISTED).reduce((sum, [, part]) => sum + part, 0);
  const parts = [
    ...tags.slice(0, LISTED),
    ...(others ? [["Other tags", others]] : []),
    ["Bias, ramp and new versions", moved.other],
  ];
  const most = Math.max(...parts.map(([, part]) => Math.abs(part))) || 1;
  const bar = (part) =>
    el(
      "div.balance",
      el("span", { style: `width: ${(50 * Math.abs(part)) / most}%; ${part < 0 ? "right" : "left"}: 50%` }),
    );
  return [
    hint,
    table(
      ["Cause", "#Change", ""],
      parts.map(([cause, part]) => [cause, signed(part), bar(part)]),
    ),
    trends ? tagsChart("why", sensor, trends, [found.from, found.to]) : empty("No tag moved it."),
  ];
}
