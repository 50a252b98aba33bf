// Data that a component keeps fresh for as long as it is on show. Call these in its `setup`.
import { Problem } from "adaptsense/api.js";
import { onUnmounted, reactive, shallowRef, watch } from "adaptsense/dom.js";

const POLL_MS = 2000;
const HUNG_MS = 5000;
const REST = 10; // times as long as its last load took, that something costly rests,
const LONGEST_REST_MS = 10000; // but no longer than this

/** Why the page is not up to date, if it is not; and when it last was. */
export const connection = reactive({ problem: null, answered: null });
const polls = new Set();

/** Poll again at once, as after a change. */
export const refresh = () => polls.forEach((poll) => poll());
document.addEventListener("visibilitychange", () => document.hidden || refresh());

const restAfter = (started) => Math.min(REST * (performance.now() - started), LONGEST_REST_MS);

function failed(error) {
  if (!(error instanceof Problem)) reportError(error);
  connection.problem = error;
}

/** A ref that holds what `load` last gave, and null until then. One load runs at a time. */
export function polled(load) {
  const found = shallowRef(null);
  let [timer, loading, again] = [null, false, false];
  async function poll() {
    if (loading) return void (again = true);
    clearTimeout(timer);
    [loading, again] = [true, false];
    const [started, shown] = [performance.now(), () => polls.has(poll)];
    const hung = () => shown() && failed(new Problem(0, { detail: "the service does not answer" }));
    const alarm = setTimeout(hung, HUNG_MS);
    try {
      found.value = await load();
      if (shown()) Object.assign(connection, { problem: null, answered: new Date() });
    } catch (error) {
      if (shown()) failed(error);
    }
    clearTimeout(alarm);
    loading = false;
    const rest = connection.problem ? POLL_MS : Math.max(POLL_MS, restAfter(started) / 2);
    if (shown()) timer = setTimeout(() => document.hidden || poll(), again ? 0 : rest);
  }
  polls.add(poll);
  onUnmounted(() => (polls.delete(poll), clearTimeout(timer)));
  poll();
  return found;
}

/**
 * Something costly, loaded beside the poll. `choice` gives what the user wants to see, or null for nothing, and
 * `stamp` what changes with the data; both are compared as JSON. A new choice loads at once, and a new stamp
 * after a rest. The result's `value` is always for the present choice, and null until that is loaded. `last` is
 * the latest for any choice, and `problem` is a refusal.
 */
export function fed(choice, stamp, load) {
  const state = Vue.shallowReactive({ value: null, last: null, problem: null });
  let [turn, timer, loading, outdated, restUntil] = [0, null, false, false, 0];
  async function begin() {
    const [mine, started] = [++turn, performance.now()];
    [loading, outdated] = [true, false];
    try {
      const value = await load();
      if (mine === turn) Object.assign(state, { value, last: value, problem: null });
    } catch (error) {
      if (!(error instanceof Problem)) reportError(error);
      // A refusal stands until the data changes. Anything else is tried again.
      if (mine === turn && error.status >= 400 && error.status < 500)
        Object.assign(state, { value: null, problem: error });
      else if (mine === turn) outdated = true;
      if (mine === turn && error.status >= 500) connection.problem = error;
    }
    if (mine !== turn) return;
    [loading, restUntil] = [false, performance.now() + Math.max(restAfter(started), outdated ? POLL_MS : 0)];
    if (outdated) later();
  }
  function later() {
    outdated = true;
    clearTimeout(timer);
    if (!loading) timer = setTimeout(begin, restUntil - performance.now());
  }
  function stop() {
    clearTimeout(timer);
    [turn, loading] = [turn + 1, false];
  }
  const asText = (give) => () => JSON.stringify(give() ?? null);
  watch(
    [asText(choice), asText(stamp)],
    ([chosen], [before]) => {
      if (chosen === before) return chosen === "null" || later();
      stop();
      Object.assign(state, { value: null, problem: null });
      if (chosen !== "null") begin();
    },
    { immediate: true },
  );
  onUnmounted(stop);
  return state;
}
