// Each strategy's colour and meaning, the same on every page.
import { el } from "adaptsense/dom.js";

export const LAST_VALUE = "last-value";
export const SIGNIFICANCE = 0.05;

// The default lanes have Okabe and Ito's colours, and the other SABLEs Paul Tol's. Both suit colour-blind eyes.
const FAMILIES = {
  auto: ["#0072b2", "Blends many candidates by their recent errors"],
  "last-value": ["#1c1c1c", "Repeats the latest lab result"],
  baseline: ["#8f8f8f", "The first pipeline, never adapted"],
  batch: ["#e69f00", "Refits the first pipeline on the latest batch"],
  "batch-smac": ["#d55e00", "Searches again on the latest batch"],
  cumulative: ["#56b4e9", "Refits the first pipeline on all labels"],
  "cumulative-smac": ["#009e73", "Searches again on all labels"],
  "sable-xv": ["#cc79a7", "Local experts; cross-validation picks the mechanism"],
  "sable-0": ["#332288", "Local experts, with mechanism AM0"],
  "sable-1": ["#117733", "Local experts, with mechanism AM1"],
  "sable-2": ["#999933", "Local experts, with mechanism AM2"],
  "sable-3": ["#882255", "Local experts, with mechanism AM3"],
  "sable-4": ["#44aa99", "Local experts, with mechanism AM4"],
  "sable-retrain": ["#661100", "One expert, made anew from each batch"],
  "sable-optimal": ["#aa4499", "Sees the next batch, so it cannot be deployed"],
};

const familyOf = (strategy) => FAMILIES[strategy.replace(/-rc$/, "")] ?? ["#555555", ""];

export const colourOf = (strategy) => familyOf(strategy)[0];
export const meaningOf = (strategy) =>
  familyOf(strategy)[1] + (strategy.endsWith("-rc") ? ", corrected in retrospect" : "");

/** A SABLE shares its colour with its `-rc` twin, so its line is dashed. References are dotted. */
export function dashOf(strategy) {
  if ([LAST_VALUE, "baseline", "sable-optimal"].includes(strategy)) return "dot";
  return /^sable-(\d|xv)$/.test(strategy) ? "dash" : "solid";
}

export function strategyName(strategy) {
  const swatch = el(`span.swatch.${dashOf(strategy)}`, { style: `color: ${colourOf(strategy)}` });
  return el("span.strategy", { title: meaningOf(strategy) }, swatch, strategy);
}
