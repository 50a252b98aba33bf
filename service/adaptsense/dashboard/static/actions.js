// Things that the user does: changes that are confirmed first, and downloads.
import { button, el, field, fill, notice } from "adaptsense/dom.js";
import { sentence } from "adaptsense/format.js";

/**
 * Ask, then `act`. A refusal shows in the dialog, which stays open.
 * `fields` are controls by name, whose texts `act` gets. With `word`, the user must type it.
 * `preview` gets the same texts, and may give something to show; the user must then press the button again.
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
  let previewed = null;
  async function attempt(action) {
    go.disabled = true;
    try {
      if ((await action()) !== "shown") dialog.close();
    } catch (error) {
      fill(problem, notice("bad", "That did not work", sentence(error.message)));
    }
    go.disabled = false;
  }
  async function proceed() {
    const shown = preview && previewed !== JSON.stringify(values()) && (await preview(values()));
    if (!shown) return void (await act(values()));
    previewed = JSON.stringify(values());
    fill(problem, shown);
    fill(go, "Confirm");
    return "shown";
  }
  fill(go, verb);
  const form = el(
    "form.stack",
    { onsubmit: (event) => (event.preventDefault(), attempt(proceed)), oninput: () => fill(go, verb) },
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
  if (preview && !Object.keys(fields).length) attempt(proceed);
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
