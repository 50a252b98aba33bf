// Things that the user does: changes that are confirmed first, and downloads.
import { session } from "adaptsense/api.js";
import {
  bound,
  button,
  component,
  el,
  field,
  notice,
  reactive,
  ref,
  select,
  shallowRef,
  watch,
} from "adaptsense/dom.js";
import { complaint } from "adaptsense/wording.js";

/**
 * Ask, then `act`. A refusal shows in the dialog, which stays open. Its `shown` stands in place of its message.
 * `fields` are `input`s and `menu`s by name, whose texts `act` gets. With `word`, the user must type it.
 * `preview` gets the same texts, and may give something to show; the user must then press the button again.
 * A field named `reason` needs no new preview. `others` are further actions, by their buttons' texts.
 */
export function confirm(question) {
  const holder = document.body.appendChild(document.createElement("div"));
  const app = Vue.createApp({ render: () => Dialog({ question, end }) });
  function end() {
    removeEventListener("hashchange", end);
    if (holder.isConnected) app.unmount();
    holder.remove();
  }
  addEventListener("hashchange", end);
  app.mount(holder);
}

const Dialog = component(["question", "end"], ({ question, end }) => {
  const { title, text, verb, word, fields = {}, preview, act, others = {} } = question;
  const named = Object.entries(fields);
  const typed = reactive(Object.fromEntries(named.map(([name, { value }]) => [name, String(value ?? "")])));
  const [dialog, busy, confirmation] = [ref(null), ref(false), reactive({ word: "" })];
  const outcome = shallowRef(null); // a preview or a refusal, with the texts that it is about
  const values = () => Object.fromEntries(named.map(([name]) => [name, typed[name].trim()]));
  const asked = () => JSON.stringify({ ...values(), reason: null });
  const current = () => (outcome.value?.about === asked() ? outcome.value : null);
  for (const [name, { sets }] of named)
    if (sets)
      watch(
        () => typed[name],
        () => Object.assign(typed, sets(values())),
      );
  watch(() => session.key, end);

  /** The dialog closes, unless the action gives a preview or fails. */
  async function attempt(action) {
    if (busy.value) return;
    const about = asked();
    busy.value = true;
    try {
      const shown = await action();
      if (shown) outcome.value = { about, shown, previewed: true };
      else dialog.value?.close();
    } catch (error) {
      const shown = error.shown ?? notice("bad", "That did not work", complaint(error));
      outcome.value = { about: asked(), shown };
    }
    busy.value = false;
  }
  async function proceed() {
    const given = values();
    return (preview && !current()?.previewed && (await preview(given))) || void (await act(given));
  }
  if (preview && named.every(([name]) => name === "reason")) attempt(proceed);

  const other = ([name, action]) =>
    action && button(name, () => attempt(async () => void (await action())), { disabled: busy.value });
  return () =>
    el(
      "dialog",
      { ref: dialog, "aria-label": title, onclose: end, onVnodeMounted: (own) => own.el.showModal() },
      el(
        "form.stack",
        { onsubmit: (event) => (event.preventDefault(), attempt(proceed)) },
        el("h2", title),
        text && el("p", text),
        named.map(([name, { show }]) => show(typed, name)),
        word && field(`Type ${word} to confirm`, el("input", bound(confirmation, "word"))),
        el("div.stack", [current()?.shown]),
        el(
          "div.tools",
          Object.entries(others).map(other),
          button("Cancel", () => dialog.value.close()),
          el(
            "button.primary",
            { disabled: busy.value || Boolean(word && confirmation.word !== word) },
            current()?.previewed ? "Confirm" : verb,
          ),
        ),
      ),
    );
});

// A field of `confirm` has its first `value`, and `show(texts, name)`, which gives its nodes.
// It may have `sets(texts)`, which gives other fields' texts whenever its own changes.

export const input = (label, value, more, hint) => ({
  value,
  show: (typed, name) => field(label, el("input", { required: true, ...more, ...bound(typed, name) }), hint),
});

/** `options` are `[value, text]` pairs. */
export const menu = (label, options, value = options[0]?.[0]) => ({
  value,
  show: (typed, name) =>
    field(
      label,
      select(label, options, typed[name], (chosen) => (typed[name] = chosen)),
    ),
});

/** As plain bytes, so that the browser saves them and never opens them with the dashboard's rights. */
export function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
