// The overview's two plots.

const PLOT = { width: 520, height: 250, left: 46, right: 498, top: 12, bottom: 204 };
const plotX = (share) => PLOT.left + share * (PLOT.right - PLOT.left);
const plotY = (share) => PLOT.bottom - share * (PLOT.bottom - PLOT.top);

// Ticks are [share of the axis, label].
function plot(description, xTitle, xTicks, yTicks, marks) {
  const label = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor }, text);
  return svg(
    "svg",
    { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: "img", "aria-label": description },
    ...yTicks.flatMap(([at, text]) => [
      svg("line", { class: "grid", x1: PLOT.left, x2: PLOT.right, y1: plotY(at), y2: plotY(at) }),
      label(PLOT.left - 8, plotY(at) + 4, "end", text),
    ]),
    ...xTicks.map(([at, text]) => label(plotX(at), PLOT.bottom + 18, "middle", text)),
    label(plotX(0.5), PLOT.height - 6, "middle", xTitle),
    ...marks,
  );
}

const fifths = (label) => [0, 0.2, 0.4, 0.6, 0.8, 1].map((share) => [share, label(share)]);

// If the confidences are true chances, their mean over the pairs kept is the precision.
function expectedPrecision() {
  const ranked = Float64Array.from(CONFIDENCES).sort().reverse();
  return Array.from({ length: 10 }, (_, tenth) => {
    const kept = ranked.subarray(0, Math.ceil((ranked.length * (tenth + 1)) / 10));
    return { share: 10 * (tenth + 1), precision: (100 * sum(kept)) / kept.length, confidence: kept.at(-1) };
  });
}

function precisionChart() {
  const measured = DATA.evaluation?.pairs.precision_by_share_kept;
  const isMeasured = Boolean(measured?.length);
  const points = isMeasured ? measured : expectedPrecision();
  const blind = isMeasured ? DATA.evaluation.blind.precision : null;
  const lowest = Math.min(...points.map((point) => point.precision), blind ?? 100);
  const floor = lowest >= 55 ? 50 : 0;
  const y = (precision) => plotY((precision - floor) / (100 - floor));
  const kind = isMeasured ? "measured" : "expected";
  const describe = (point) => [
    `${point.share}%`,
    (Math.floor(point.confidence * 1000) / 1000).toFixed(3),
    `${point.precision.toFixed(1)}%`,
  ];
  const marks = [
    isMeasured && svg("line", { class: "blind", x1: PLOT.left, x2: PLOT.right, y1: y(blind), y2: y(blind) }),
    isMeasured && svg("text", { x: PLOT.left + 6, y: y(blind) + 16 }, `blind baseline, ${blind.toFixed(1)}%`),
    svg("polyline", {
      class: kind,
      points: points.map((at) => `${plotX(at.share / 100)},${y(at.precision)}`).join(" "),
    }),
    ...points.map((at) => {
      const [share, confidence, precision] = describe(at);
      const title = svg("title", {}, `Keep ${share}, down to confidence ${confidence}: ${precision} right`);
      return svg("circle", { cx: plotX(at.share / 100), cy: y(at.precision), r: 4 }, title);
    }),
  ];
  const note = isMeasured
    ? "Measured against true times. The blind baseline never sees a picture."
    : "Expected from the confidences. “sslsdata evaluate” measures it.";
  const yTicks = fifths((share) => `${Math.round(floor + share * (100 - floor))}%`);
  const figures = table(["Share kept", "--min-confidence", `Precision, ${kind}`], points.map(describe));
  return [
    html("h2", {}, `Precision against the share kept, ${kind}`),
    html("p", { class: "muted" }, note),
    plot(`Precision, ${kind}; the figures follow`, "share of pairs kept, surest first", fifths(percent), yTicks, marks),
    html("details", {}, html("summary", {}, "Figures"), figures),
  ];
}

function confidenceChart() {
  const counts = Array(10).fill(0);
  for (const confidence of CONFIDENCES) counts[Math.min(Math.floor(confidence * 10), 9)]++;
  const magnitude = 10 ** Math.max(Math.floor(Math.log10(Math.max(...counts) / 5)), 0);
  const top = 5 * magnitude * Math.ceil(Math.max(...counts) / 5 / magnitude);
  const rows = counts.map((count, bin) => [`${10 * bin} to ${10 * bin + 10}%`, number(count)]);
  const bars = counts.map((count, bin) => {
    const [x, y] = [plotX(bin / 10) + 2, plotY(count / top)];
    const shape = { x, y, width: plotX(0.1) - plotX(0) - 4, height: PLOT.bottom - y, rx: 2 };
    return svg("rect", { class: levelOf(bin / 10), ...shape }, svg("title", {}, rows[bin].join(": ")));
  });
  const yTicks = fifths((share) => number(Math.round(share * top)));
  return [
    html("h2", {}, "Pairs by confidence"),
    html("p", { class: "muted" }, "The chance that a clip matches its true span with an IoU of 0.5 or more."),
    plot("Pairs by confidence; the figures follow", "confidence", fifths(percent), yTicks, bars),
    html("details", {}, html("summary", {}, "Figures"), table(["Confidence", "Pairs"], rows)),
  ];
}
