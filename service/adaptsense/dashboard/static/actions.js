// Things that the user does: changes that are confirmed first, and downloads.
import { button, el, field, fill, notice } from "adaptsense/dom.js";
import { sentence } from "adaptsense/format.js";

/**
 * Ask, then `act`. A refusal shows in the dialog, which stays open.
 * `fields` are controls by name, whose texts `act` gets. With `word`, the user must type it.
 * `preview` gets the same texts, and may give something to show; the user must then press the button again.
 * A field named `reason` needs no new preview. An error's `shown` stands in place of its message.
 * `others` are further actions, by their buttons' texts.
 */
export function confirm({ title, text, verb, word, fields = {}, preview, act, others = {} }) {
  const [problem, go] = [el("div.stack"), el("button.primary", { disabled: Boolean(word) })];
  const typed =
    word &&
    field(
      `Type ${word} to confirm`,
      el("input", { oninput: (event) => (go.disabled = event.target.value !== word) }),
    );
  const values = () =>
    Object.fromEntries(
      Object.entries(fields).map(([name, node]) => [name, node.querySelector("input, select").value.trim()]),
    );
  const tried = () => JSON.stringify({ ...values(), reason: null });
  let previewed = null;
  const label = () => fill(go, previewed === tried() ? "Confirm" : verb);
  async function attempt(action) {
    go.disabled = true;
    try {
      if ((await action()) !== "shown") dialog.close();
    } catch (error) {
      previewed = null;
      fill(problem, error.shown ?? notice("bad", "That did not work", sentence(error.message)));
    }
    label();
    go.disabled = false;
  }
  async function proceed() {
    const asked = tried();
    const shown = preview && previewed !== asked && (await preview(values()));
    if (!shown) return void (await act(values()));
    previewed = asked;
    fill(problem, shown);
    return "shown";
  }
  label();
  const form = el(
    "form.stack",
    { onsubmit: (event) => (event.preventDefault(), attempt(proceed)), oninput: label },
    el("h2", title),
    text && el("p", text),
    Object.values(fields),
    typed,
    problem,
    el(
      "div.tools",
      Object.entries(others).map(([name, action]) => action && button(name, () => attempt(action))),
      button("Cancel", () => dialog.close()),
      go,
    ),
  );
  const dialog = el("dialog", { onclose: () => dialog.remove(), "aria-label": title }, form);
  document.getElementById("page").append(dialog);
  dialog.showModal();
  if (preview && Object.keys(fields).every((name) => name === "reason")) attempt(proceed);
}

/** A field of `confirm`. */
export const input = (label, value, more, hint) =>
  field(label, el("input", { value, required: true, ...more }), hint);

/** As plain bytes, so that the browser saves them and never opens them with the dashboard's rights. */
export function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  el("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}
