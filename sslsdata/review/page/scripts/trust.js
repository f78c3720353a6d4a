// How far to trust the pairs: by a sample, against true times, or only by their own word.

const SCORES = [
  ["precision", "Pairs that are right (precision)", tenths],
  ["coverage", "Sentences with a pair (coverage)", tenths],
  ["pair_accuracy_50", "Sentences with a right pair", tenths],
  ["mean_iou", "Mean IoU over sentences", (value) => value.toFixed(3)],
  ["median_edge_error_s", "Median edge error", (value) => `${value.toFixed(2)} s`],
  ["median_start_offset_s", "True start less the clip's, median", (value) => `${value.toFixed(2)} s`],
];

const figures = (head, rows) => html("div", { class: "figures" }, table(head, rows));
const aside = (text) => html("p", { class: "muted" }, text);

function scoreTable(title, named, scores = SCORES) {
  const columns = Object.entries(named).filter(([, each]) => each);
  const cells = (name, format) => columns.map(([, each]) => (each[name] === null ? "–" : format(each[name])));
  const rows = scores.map(([name, label, format]) => [label, ...cells(name, format)]);
  return figures([title, ...columns.map(([name]) => name)], rows);
}

function measuredTrust({ pairs, blind, cues, pairs_with_cues: withCues, notes }) {
  const title = DATA.synthetic ? "On synthetic videos" : "Measured";
  return [
    scoreTable(title, { "These pairs": pairs, Blind: blind, "Caption times": !withCues && cues }),
    withCues &&
      scoreTable(
        `The ${counted(cues.sentences, "sentence")} with caption times`,
        { "These pairs": withCues, "Caption times": cues },
        SCORES.slice(2, 4),
      ),
    aside(notes.join(" ")),
  ];
}

function sampledTrust({ headline, notes, advice, agreement }) {
  const row = ({ wanted, found }) =>
    found
      ? [`${wanted}%`, found.threshold, keptOfAll(found.keeps), `${interval(found)}, of ${number(found.judged)}`]
      : [`${wanted}%`, "none gives it", "", ""];
  return [
    paragraph(html("b", {}, headline)),
    aside(notes.join(" ")),
    advice.length && figures(["To expect", "--min-confidence", "Pairs kept", "Right in the sample"], advice.map(row)),
    agreement && paragraph(`${agreement}.`),
  ];
}

function expectedTrust() {
  const claim = CONFIDENCES.length
    ? `By their own confidences, about ${percent(meanConfidence(PAIRS))} are right.`
    : "They come with no confidence.";
  return [
    paragraph(`These pairs have not been measured. ${claim}`),
    paragraph("To measure them, have a signer check a random sample: ", html("code", {}, "sslsdata sample 100"), "."),
  ];
}

function trust() {
  const { estimate, evaluation, provenance } = DATA;
  const isSampled = estimate?.is_current;
  return [
    ...(estimate ? sampledTrust(estimate) : []),
    ...(evaluation ? measuredTrust(evaluation) : isSampled ? [] : expectedTrust()),
    !isSampled && usedScorer() && !provenance.checkpoint && paragraph(DATA.builtinAccuracy.replaceAll("`", "")),
  ];
}
