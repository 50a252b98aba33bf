// A sensor's judgements: each change is tried first, and becomes a revision.
import { get } from "adaptsense/api.js";
import { card, choices, component, el, empty, heading, pairs, reactive, select } from "adaptsense/dom.js";
import { exclusionCard } from "adaptsense/exclusions.js";
import { count, positionIn } from "adaptsense/format.js";
import { sensorFrame } from "adaptsense/frame.js";
import {
  aliasCard,
  approvalCard,
  areaCard,
  formulaCard,
  gradeCard,
  lotCard,
} from "adaptsense/plant_settings.js";
import { fed } from "adaptsense/polling.js";
import { revisionTable } from "adaptsense/revisions.js";
import { tagsChart } from "adaptsense/tags.js";
import {
  analyserCard,
  limitCard,
  rampCard,
  scaleCard,
  signCard,
  warningCard,
  windowCard,
} from "adaptsense/target_settings.js";

const TREND_ROWS = [500, 5000, 19000].map((rows) => [rows, count(rows, "row")]);
const CARDS = [
  ...[limitCard, signCard, exclusionCard, formulaCard, aliasCard, rampCard, warningCard],
  ...[gradeCard, scaleCard, lotCard, analyserCard, windowCard, areaCard, approvalCard],
];

export const SettingsPage = component(["name"], ({ name }) => {
  const frame = sensorFrame(name, "Settings");
  return () =>
    frame(({ sensor, output }) => [
      el(
        "div.grid",
        CARDS.map((make) => make(sensor, output)),
      ),
      TagTrend({ sensor }),
      Revisions({ sensor }),
    ]);
});

const TagTrend = component(["sensor"], (props) => {
  const wanted = reactive({ tag: null, rows: TREND_ROWS[0][0] });
  function tag() {
    const { span, tags } = props.sensor;
    return span && tags?.length ? (tags.includes(wanted.tag) ? wanted.tag : tags[0]) : null;
  }
  async function load() {
    const { sensor } = props;
    const from = positionIn(sensor)(
      new Date(sensor.span[1]) - wanted.rows * (sensor.timed ? 1000 * sensor.spacing : 1),
    );
    const about = `${tag()} ${wanted.rows}`;
    return { about, found: await get(`sensors/${sensor.name}/tags/series`, { tag: tag(), from }) };
  }
  const trend = fed(
    () => tag() && [tag(), wanted.rows],
    () => [props.sensor.rows, props.sensor.version, props.sensor.revision],
    load,
  );
  const tools = () =>
    el(
      "div.toolbar",
      select("Tag", pairs(props.sensor.tags), tag(), (chosen) => (wanted.tag = chosen)),
      choices("Range", TREND_ROWS, wanted.rows, (chosen) => (wanted.rows = chosen)),
    );
  return () =>
    el(
      "section.card.wraps",
      { "aria-label": "A tag's trend" },
      heading("A tag's trend", "Crosses are readings that the checks do not believe.", tag() && tools()),
      tag()
        ? trend.last && tagsChart(trend.last.about, props.sensor, trend.last.found)
        : empty("There are no rows yet."),
    );
});

const Revisions = component(["sensor"], (props) => {
  const found = fed(
    () => "revisions",
    () => props.sensor.revision,
    () => get(`sensors/${props.sensor.name}/revisions`),
  );
  return () =>
    card(
      "Revisions",
      "Who changed which setting, when and why.",
      el("div.limited", [found.value && revisionTable(found.value.revisions, props.sensor)]),
    );
});
