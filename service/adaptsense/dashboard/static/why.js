// What made the served value differ between two moments.
import { get } from "adaptsense/api.js";
import { button, el, empty, fill, heading, table } from "adaptsense/dom.js";
import { entry, positionIn, precise, sentence, signed, when } from "adaptsense/format.js";
import { chart } from "adaptsense/plot.js";
import { drawTags } from "adaptsense/tags.js";

const [LISTED, DRAWN] = [8, 4];

export function whyCard(name) {
  const [hint, body, plot] = [el("span"), el("div"), chart(300)];
  const close = button("Close", () => (node.hidden = true));
  const node = el(
    "section.card",
    { "aria-label": "Why it moved", hidden: true },
    heading("Why it moved", hint, close),
    body,
    plot.node,
  );

  async function explain(sensor, output, from, to) {
    const found = await get(`sensors/${name}/difference`, { from, to });
    const moved = entry(found.targets, output.name);
    if (!moved) throw new Error("no value was served at one of those moments");
    const change = moved.to - moved.from;
    const ends = ["from", "to"].map(
      (end) => `${precise(moved[end], Math.abs(change))} at ${when(found[end], sensor)}`,
    );
    fill(
      hint,
      `From ${ends.join(" to ")}: ${signed(change)} ${output.unit ?? ""}. The tags' parts are by version ${found.version} of ${found.strategy}.`,
    );
    const tags = Object.entries(moved.tags).slice(0, LISTED);
    const others = Object.values(moved.tags)
      .slice(LISTED)
      .reduce((sum, part) => sum + part, 0);
    const parts = [
      ...tags,
      ...(others ? [["Other tags", others]] : []),
      ["Bias, ramp and new versions", moved.other],
    ];
    const most = Math.max(...parts.map(([, part]) => Math.abs(part))) || 1;
    const bar = (part) =>
      el(
        "div.balance",
        el("span", { style: `width: ${(50 * Math.abs(part)) / most}%; ${part < 0 ? "right" : "left"}: 50%` }),
      );
    fill(
      body,
      table(
        ["Cause", "#Change", ""],
        parts.map(([cause, part]) => [cause, signed(part), bar(part)]),
      ),
    );
    if (!tags.length) return plot.say("This version uses no tag.");
    const [start, end] = [found.from, found.to].map((time) => new Date(time).getTime());
    // A tag acts after its dead time, so show what came before too.
    const [first, last] = [start - (end - start) / 2, end + (end - start) / 10 + 1].map(positionIn(sensor));
    const query = { tag: tags.slice(0, DRAWN).map(([tag]) => tag), from: first, to: last };
    drawTags(plot, `${from} ${to}`, sensor, await get(`sensors/${name}/tags/series`, query), [
      found.from,
      found.to,
    ]);
  }

  return {
    node,
    async show(...moments) {
      node.hidden = false;
      try {
        await explain(...moments);
      } catch (error) {
        fill(hint);
        fill(body, empty(sentence(error.message)));
        plot.say();
      }
      node.scrollIntoView({ block: "nearest" });
    },
  };
}
