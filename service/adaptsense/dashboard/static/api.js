// The REST API, as the signed-in key sees it.
import { reactive } from "adaptsense/dom.js";
import { NONE, duration } from "adaptsense/format.js";

const STORED_KEY = "adaptsense.key";
const TIMEOUT_MS = 60000;

/** `who` is the reply of GET /v1/whoami. The key lives as long as the browser's tab. */
export const session = reactive({
  who: null,
  key: null,
  use(key = sessionStorage.getItem(STORED_KEY)) {
    Object.assign(this, { who: null, key });
    if (key) sessionStorage.setItem(STORED_KEY, key);
    else sessionStorage.removeItem(STORED_KEY);
  },
  get writes() {
    return this.operates || this.who?.scope === "write";
  },
  get operates() {
    return this.who?.scope === "admin";
  },
  get creates() {
    return this.operates && !this.who.sensor;
  },
});

/** A problem document or, with status 0, no answer at all. */
export class Problem extends Error {
  constructor(status, { detail, row, column }) {
    const place = [row && `row ${row}`, column && `column ${column}`].filter(Boolean).join(", ");
    super(place && !detail.includes(column) ? `${place}: ${detail}` : detail);
    this.status = status;
  }
}

let clockError = 0;

/** By the service's clock, since a control room's may be wrong. */
export const secondsSince = (time) => (Date.now() + clockError - new Date(time)) / 1000;
export const ago = (time) => (time ? `${duration(secondsSince(time))} ago` : NONE);

/** Resolves to `{status, headers, text}`, and throws a Problem. `body` is a file or a form, or else is sent as JSON. */
export async function call(method, path, { query = {}, body, headers } = {}) {
  const parameters = new URLSearchParams(
    Object.entries(query).flatMap(([name, values]) => [values ?? []].flat().map((value) => [name, value])),
  );
  let reply, text;
  try {
    reply = await fetch(`v1/${path}${parameters.size ? `?${parameters}` : ""}`, {
      method,
      headers: { Authorization: `Bearer ${session.key}`, ...headers },
      body: body instanceof Blob || body instanceof FormData ? body : JSON.stringify(body),
      cache: "no-store",
      signal: method === "GET" ? AbortSignal.timeout(TIMEOUT_MS) : null,
    });
    text = await reply.text();
  } catch {
    throw new Problem(0, { detail: "the service does not answer" });
  }
  const error = Date.parse(reply.headers.get("Date")) - Date.now();
  clockError = Math.abs(error) > 5000 ? error : 0;
  if (reply.status < 400) return { status: reply.status, headers: reply.headers, text };
  const documented = reply.headers.get("Content-Type") === "application/problem+json";
  throw new Problem(
    reply.status,
    documented ? JSON.parse(text) : { detail: `the answer was HTTP ${reply.status}` },
  );
}

export const send = async (method, path, options) =>
  JSON.parse((await call(method, path, options)).text || "null");
/** The browser reports a changed file, an early refusal and a cut link alike. This finds out which it was. */
export async function upload(path, files, options) {
  try {
    return await send("POST", path, options);
  } catch (error) {
    if (error.status) throw error;
    for (const file of files) {
      await file
        .slice(0, 1)
        .arrayBuffer()
        .catch(() => {
          throw new Problem(0, {
            detail: `${file.name} was changed or moved since you chose it; add it again`,
          });
        });
    }
    await get("whoami");
    throw new Problem(0, { detail: "the connection was cut; try again" });
  }
}

export const get = (path, query) => send("GET", path, { query });

/** A function that gives the sensor's errors document with its latest batches, fetching only what changed. */
export function errorsOf(name, batches) {
  let [known, tag] = [null, null];
  return async () => {
    const options = {
      query: { last: batches, since: known?.cursor },
      headers: tag && { "If-None-Match": tag },
    };
    const reply = await call("GET", `sensors/${name}/errors`, options);
    if (reply.status === 304) return known;
    const fresh = JSON.parse(reply.text);
    const continues = known && Number(fresh.cursor) >= Number(known.cursor); // it goes back after a restore
    for (const [strategy, lane] of continues ? Object.entries(fresh.strategies) : []) {
      const changed = new Set([...lane.batches, ...lane.failures].map((entry) => entry.batch));
      const stands = ({ batch }) =>
        !changed.has(batch) && batch <= lane.through_batch && batch > lane.through_batch - batches;
      for (const list of ["batches", "failures"]) {
        lane[list] = [...(known.strategies[strategy]?.[list].filter(stands) ?? []), ...lane[list]].sort(
          (a, b) => a.batch - b.batch,
        );
      }
    }
    [known, tag] = [fresh, reply.headers.get("ETag")];
    return known;
  };
}
