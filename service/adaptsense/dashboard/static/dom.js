// Vue's virtual nodes from plain values. A string is always text, never markup.
//
// What has no state is a plain function that returns nodes. What has state is a `component`, which declares
// it with `ref` or `reactive`. Give a component a `key` where its state must end with what it shows.

export const { computed, onMounted, onUnmounted, reactive, ref, shallowRef, watch } = Vue;

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `el("p.note", {title, onclick}, ...children)`. Attributes are optional; empty ones are dropped. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const given = children[0]?.constructor === Object && !Vue.isVNode(children[0]) ? children.shift() : {};
  const props = Object.entries({ class: classes.join(" ") || null, ...given })
    .filter(([, value]) => value != null && value !== false)
    .map(([name, value]) => [name.replace(/^on([a-z])/, (_, first) => `on${first.toUpperCase()}`), value]);
  return Vue.h(tag, Object.fromEntries(props), withoutEmpty(children));
}

// What is absent keeps its place, so that its neighbours stay the same elements.
const withoutEmpty = (child) =>
  Array.isArray(child) ? child.map(withoutEmpty) : child || child === 0 ? child : null;

/**
 * `setup` gets the reactive props, declares the state, and returns a function that gives the nodes.
 * The result is called with the props: `Leaderboard({ errors, output })`.
 */
export function component(props, setup) {
  const definition = { props, inheritAttrs: false, setup };
  return (given = {}) => Vue.h(definition, given);
}

/** Show what `render` gives in an element, now and whenever its state changes. */
export const mount = (element, render) => Vue.createApp({ render }).mount(element);

/** The attributes that bind a text field to `state[name]`. */
export const bound = (state, name) => ({
  value: state[name] ?? "",
  oninput: (event) => (state[name] = event.target.value),
});

export function card(title, hint, ...body) {
  return el("section.card", { "aria-label": title }, heading(title, hint), body);
}

/** `tools` stand at the right of the title. */
export function heading(title, hint, ...tools) {
  return el("header", el("div", el("h2", title), hint && el("p.hint", hint)), el("div.tools", tools));
}

/** A heading that starts with "#" marks a column of numbers. A row is an array of cells, or `{cells, marked, key}`. */
export function table(headings, rows) {
  const cell = (tag, column) => (headings[column].startsWith("#") ? `${tag}.number` : tag);
  const line = (row) =>
    el(
      row.marked ? "tr.marked" : "tr",
      { key: row.key },
      (row.cells ?? row).map((value, at) => el(cell("td", at), [value])),
    );
  const head = el(
    "tr",
    headings.map((text, at) => el(cell("th", at), text.replace(/^#/, ""))),
  );
  return el("div.scroll", el("table", el("thead", head), el("tbody", rows.map(line))));
}

/** `level` is good, caution, bad or neutral. Each has its own sign, so colour is never the only cue. */
export const badge = (level, text) => el(`span.badge.${level}`, text);
export const empty = (...text) => el("p.empty", text);
export const small = (...text) => el("small", text);
export const tile = (title, value, ...notes) =>
  el(
    "div.tile",
    el("h3", title),
    el("div.value", value),
    present(notes).map((note) => el("p", note)),
  );

/** One of a few options, as `[value, text]` pairs. */
export function choices(label, options, chosen, choose) {
  const button = ([value, text]) =>
    el(
      "button",
      { type: "button", "aria-pressed": String(value === chosen), onclick: () => choose(value) },
      text,
    );
  return el("div.choices", { role: "group", "aria-label": label }, options.map(button));
}

export function select(label, options, chosen, choose) {
  return el(
    "select",
    { "aria-label": label, onchange: (event) => choose(event.target.value) },
    options.map(([value, text]) => el("option", { value, selected: value === chosen }, text)),
  );
}

export const notice = (level, title, ...lines) =>
  el(
    `div.notice.${level}`,
    el("h2", title),
    present(lines).map((line) => el("p", line)),
  );

export const button = (text, onclick, more) => el("button", { type: "button", onclick, ...more }, text);

export const field = (label, control, hint) => el("label.field", label, control, hint && small(hint));

export const pairs = (values) => values.map((value) => [value, value]);
