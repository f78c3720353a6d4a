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

const PRECISION_NOTES = {
  measured: "Measured on those pairs that have true times, so it says nothing of any others.",
  sampled: "Estimated from a random sample, with 95% intervals. Pairs count as they were at the draw.",
  expected: "Expected from the confidences. `sslsdata sample` measures it.",
};
const tenths = (value) => `${value.toFixed(1)}%`;
const interval = ({ low, high }) => `${low.toFixed(1)} to ${tenths(high)}`;
const keptOf = (pairs, total) => `${number(pairs)} (${Math.round((100 * pairs) / total)}%)`;

// See describe_precision in report.py for the points.
function precisionChart() {
  const { kind, total, points } = DATA.precision;
  const blind = kind === "measured" ? DATA.evaluation.blind.precision : null;
  const lowest = Math.min(...points.map((point) => point.low ?? point.precision), blind ?? 100);
  const floor = lowest >= 55 ? 50 : 0;
  const x = (point) => plotX(point.pairs / total);
  const y = (precision) => plotY((precision - floor) / (100 - floor));
  const columns = [
    ["--min-confidence", (point) => point.threshold],
    ["Pairs kept", (point) => keptOf(point.pairs, total)],
    kind !== "expected" && ["Pairs checked", (point) => number(point.judged)],
    ["Precision", (point) => tenths(point.precision)],
    kind === "sampled" && ["95% interval", interval],
  ].filter(Boolean);
  const marks = [
    blind !== null && svg("line", { class: "blind", x1: PLOT.left, x2: PLOT.right, y1: y(blind), y2: y(blind) }),
    blind !== null && svg("text", { x: PLOT.left + 6, y: y(blind) + 16 }, `blind baseline, ${tenths(blind)}`),
    svg("polyline", { class: kind, points: points.map((at) => `${x(at)},${y(at.precision)}`).join(" ") }),
    ...points.flatMap((at) => [
      kind === "sampled" && svg("line", { class: "interval", x1: x(at), x2: x(at), y1: y(at.low), y2: y(at.high) }),
      svg(
        "circle",
        { cx: x(at), cy: y(at.precision), r: 4 },
        svg("title", {}, columns.map(([title, cell]) => `${title}: ${cell(at)}`).join("\n")),
      ),
    ]),
  ];
  const yTicks = fifths((share) => `${Math.round(floor + share * (100 - floor))}%`);
  const rows = points.map((point) => columns.map(([, cell]) => cell(point)));
  return [
    html("h2", {}, `Precision against the share kept, ${kind}`),
    aside(
      "Precision is the share of pairs that are right. ",
      ...withCode(PRECISION_NOTES[kind]),
      DATA.synthetic && " The videos are synthetic.",
    ),
    plot(
      `Precision, ${kind}; the figures follow`,
      "share of all pairs kept, most confident first",
      fifths(percent),
      yTicks,
      marks,
    ),
    html(
      "details",
      {},
      html("summary", {}, "Figures"),
      table(
        columns.map(([title]) => title),
        rows,
      ),
    ),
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
    aside("A pair's confidence is the estimated chance that it is right."),
    plot("Pairs by confidence; the figures follow", "confidence", fifths(percent), yTicks, bars),
    html("details", {}, html("summary", {}, "Figures"), table(["Confidence", "Pairs"], rows)),
  ];
}
