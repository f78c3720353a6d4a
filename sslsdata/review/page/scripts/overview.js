// Totals, how the pairs were cut, and how far to trust them.

const DECODERS = {
  align: "The aligner gave each sentence a span, in order, from its length, its caption times if it has any, and",
  segopt: "SegOpt cut each video into segments, which were paired with the sentences by position. It used",
  proportional: "Each sentence got a share of its video in proportion to its length. This is the blind baseline.",
  cues: "The videos were cut at the caption times. Signing often lags the captions, and nothing here allows for that.",
};

const PRECISION_NOTES = {
  measured: "Measured on those pairs that have true times, so it says nothing of any others.",
  sampled: "Estimated from a random sample. Pairs count as they were at the draw.",
  expected: "Expected from the confidences. `sslsdata sample` measures it.",
};

const tenths = (value) => `${value.toFixed(1)}%`;
const link = (page, text, onclick = null) => Object.assign(html("a", { href: `#${page}` }, text), { onclick });

function totals() {
  const confident = CONFIDENCES.filter((confidence) => confidence >= DATA.confident).length;
  const paired = VIDEOS.filter((video) => video.pairs.length);
  const frames = sum(PAIRS.map(({ asCut }) => lengthOf(asCut.span)));
  const rejected = DATA.rejected.flatMap(({ rows }) => rows).filter(([, text]) => text !== null);
  const corrected = AS_CUT.filter(({ asCut }) => asCut.imported || asCut.edited);
  return [
    ["Pairs", number(PAIRS.length), `${duration(frames)} in all`],
    ["Videos with pairs", number(paired.length), `${duration(sum(paired.map((video) => video.frames)))} in all`],
    CONFIDENCES.length && ["High-confidence pairs", number(confident), `confidence ${percent(DATA.confident)} or more`],
    ["Rejected sentences", number(rejected.length), DATA.rejected.length && link("rejected", "See why")],
    ["Reviewed sentences", number(corrected.length), link("review", "Review the pairs")],
  ]
    .filter(Boolean)
    .map(([title, value, detail]) =>
      html("div", { class: "card" }, html("dt", {}, title), html("dd", {}, html("b", {}, value), detail)),
    );
}

function alerts() {
  const failures = DATA.rejected.filter((group) => group.label === "failed").flatMap(({ rows }) => rows);
  const failed = new Set(failures.map(([video]) => video)).size;
  const troubles = [
    failed && `${counted(failed, "file")} could not be cut in full.`,
    ...DATA.troubles.map(({ title, rows }) => `${title}: ${number(rows.length)}.`),
  ].filter(Boolean);
  const synthetic =
    "This is the demo. Its videos are synthetic and far easier than real signing, so no figure here holds for yours.";
  return [
    DATA.synthetic && html("p", { class: "note" }, synthetic),
    ...troubles.map((text) => html("p", { class: "note" }, `${text} `, link("rejected", "See why"))),
  ];
}

function verdictCount([kind, count]) {
  const listThem = () => {
    [byId("video-verdict").value, byId("video-search").value] = [kind, ""];
    listVideos();
  };
  return paragraph(tagOf(kind), " ", link("videos", counted(count, "video"), listThem), `. ${VERDICT_MEANINGS[kind]}.`);
}

function method() {
  const { decoder, scorer, length_bias: bias } = DATA.provenance;
  const cued = AS_CUT.filter((sentence) => sentence.cue).length;
  const options = DATA.options.length ? DATA.options.map((each) => html("code", {}, each)) : ["the defaults."];
  return [
    paragraph(DECODERS[decoder], ["align", "segopt"].includes(decoder) && ` the evidence of ${scorer}.`),
    paragraph(`Captions gave times for ${number(cued)} of ${counted(AS_CUT.length, "sentence")}.`),
    ...countedKinds().map(verdictCount),
    html("p", { id: "options" }, "Options in force: ", ...options),
    bias && paragraph(`${bias}.`),
    paragraph(
      "To improve the result, ",
      link("review", "review the least confident pairs", () => chooseList("unsure")),
      ", and save your decisions.",
      decoder === "align" && " Each corrected pair also helps to place its neighbours.",
    ),
  ];
}

const SCORES = [
  ["precision", "Pairs that are right (precision)", tenths],
  ["coverage", "Sentences with a pair (coverage)", tenths],
  ["pair_accuracy_50", "Sentences with a right pair", tenths],
  ["mean_iou", "Mean IoU over sentences", (value) => value.toFixed(3)],
  ["median_edge_error_s", "Distance of an edge from the true one, median", (value) => `${value.toFixed(2)} s`],
  ["median_start_offset_s", "How early the clips start, median", (value) => `${value.toFixed(2)} s`],
];

function scoreTable(title, named, scores = SCORES) {
  const columns = Object.entries(named).filter(([, each]) => each);
  const cells = (name, format) => columns.map(([, each]) => (each[name] === null ? "–" : format(each[name])));
  const rows = scores.map(([name, label, format]) => [label, ...cells(name, format)]);
  return table([title, ...columns.map(([name]) => name)], rows, "figures");
}

function measuredTrust({ pairs, blind, cues, pairs_with_cues: withCues, notes, pairs_in_all: total }) {
  const title = DATA.synthetic ? "On synthetic videos" : "Measured";
  const kept = pairs.precision_by_share_kept.find((point) => point.pairs === PAIRS.length);
  const column = pairs.pairs < total ? `${number(pairs.pairs)} of ${counted(total, "pair")}` : counted(total, "pair");
  const then = `This was measured when the cut had ${counted(total, "pair")}. It now has ${number(PAIRS.length)}. `;
  const now = kept && `Of those, ${tenths(kept.precision)} were right, by ${number(kept.judged)} with true times.`;
  return [
    total !== PAIRS.length && paragraph(then, html("b", {}, now)),
    scoreTable(title, { [column]: pairs, Blind: blind, "Caption times": !withCues && cues }),
    withCues &&
      scoreTable(
        `The ${counted(cues.sentences, "sentence")} with caption times`,
        { "These pairs": withCues, "Caption times": cues },
        SCORES.slice(2, 4),
      ),
    aside("Blind shares each video out by the lengths of its sentences, without looking at it. ", notes.join(" ")),
  ];
}

function sampledTrust({ headline, notes, agreement }) {
  return [
    paragraph(html("b", {}, headline)),
    aside(notes.join(" ")),
    agreement &&
      paragraph(`${agreement}.`, agreement.includes("kappa") && " Kappa is 0 for chance, and 1 for full agreement."),
  ];
}

function expectedTrust() {
  const claim = CONFIDENCES.length
    ? `By their own confidences, about ${percent(sum(CONFIDENCES) / CONFIDENCES.length)} are right.`
    : "They come with no confidence.";
  return [
    paragraph(`These pairs have not been measured. ${claim}`),
    paragraph("To measure them, have a signer check a random sample: ", html("code", {}, commandOf("sample 100"))),
  ];
}

function trust() {
  const { estimate, evaluation, spotterCommand } = DATA;
  const isSampled = estimate?.is_current;
  return [
    ...(estimate ? sampledTrust(estimate) : []),
    ...(evaluation ? measuredTrust(evaluation) : isSampled ? [] : expectedTrust()),
    spotterCommand &&
      paragraph(
        "Nothing has read the signs, and some cuts are in doubt. For academic use only, run ",
        html("code", {}, spotterCommand),
        ". --spotter takes asl, or a folder of another sign language's signs.",
      ),
    aside(
      "A pair is right if its IoU is 0.5 or more. IoU is the time that its clip shares with the true signing, over the time that the two cover together.",
    ),
  ];
}

// See describe_precision in report.py for the points.
function thresholds({ kind, total, points }) {
  const columns = [
    ["--min-confidence", (point) => point.threshold],
    ["Pairs kept", ({ pairs }) => `${number(pairs)} (${Math.round((100 * pairs) / total)}%)`],
    kind !== "expected" && ["Pairs checked", (point) => number(point.judged)],
    ["Precision", (point) => tenths(point.precision)],
    kind === "sampled" && ["95% interval", ({ low, high }) => `${low.toFixed(1)} to ${tenths(high)}`],
  ].filter(Boolean);
  const rows = points.map((point) => columns.map(([, cell]) => cell(point)));
  const terms = "Confidence is a pair's estimated chance of being right, and precision the share of pairs that are. ";
  return [
    html("h2", {}, `Precision by threshold, ${kind}`),
    aside(terms, ...withCode(PRECISION_NOTES[kind]), DATA.synthetic && " The videos are synthetic."),
    table(columns.map(([title]) => title), rows, "figures"),
  ];
}

function drawOverview() {
  const notes = DATA.notes.map((note) => html("p", { dir: "auto" }, ...withCode(note)));
  const precision = thresholds(DATA.precision);
  const parts = { totals: totals(), alerts: alerts(), method: method(), trust: trust(), notes, precision };
  for (const [id, children] of Object.entries(parts)) byId(id).append(...children.filter(Boolean));
  byId("precision").hidden = !DATA.precision.points.length;
}
